"""Losses, recipes, the training loop and evaluation."""

from cracklib.training.ablation import ablate, study_table
from cracklib.training.evaluation import evaluate, probabilities
from cracklib.training.loop import train
from cracklib.training.losses import dice_loss, segmentation_loss
from cracklib.training.plan import Plan, plan_training
from cracklib.training.recipes import PRESETS, Recipe, preset_recipe
from cracklib.training.results import load_results
from cracklib.training.runs import Run, load_run
from cracklib.training.studies import STUDIES
from cracklib.training.trainer import Trainer, estimate_seconds

__all__ = [
    "PRESETS",
    "STUDIES",
    "Plan",
    "Recipe",
    "Run",
    "Trainer",
    "ablate",
    "dice_loss",
    "estimate_seconds",
    "evaluate",
    "load_results",
    "load_run",
    "plan_training",
    "preset_recipe",
    "probabilities",
    "segmentation_loss",
    "study_table",
    "train",
]
