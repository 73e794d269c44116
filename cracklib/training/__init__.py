"""Losses, recipes, the training loop and evaluation."""

from cracklib.training.evaluation import evaluate, probabilities
from cracklib.training.loop import train
from cracklib.training.losses import dice_loss, segmentation_loss
from cracklib.training.plan import Plan, plan_training
from cracklib.training.recipes import PRESETS, Recipe, preset_recipe
from cracklib.training.runs import Run, load_run
from cracklib.training.trainer import Trainer, estimate_seconds

__all__ = [
    "PRESETS",
    "Plan",
    "Recipe",
    "Run",
    "Trainer",
    "dice_loss",
    "estimate_seconds",
    "evaluate",
    "load_run",
    "plan_training",
    "preset_recipe",
    "probabilities",
    "segmentation_loss",
    "train",
]
