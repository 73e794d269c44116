"""Figures and explorers. Each module is imported by name, so that none pays for another."""
