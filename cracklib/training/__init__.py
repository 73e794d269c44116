"""Losses, recipes, the training loop, evaluation and ablation studies."""

from cracklib.training.ablation import ablate, estimate_study_seconds
from cracklib.training.evaluation import evaluate, probabilities
from cracklib.training.identity import differing_settings
from cracklib.training.loop import train
from cracklib.training.losses import dice_loss, segmentation_loss
from cracklib.training.plan import Plan, plan_training
from cracklib.training.recipes import PRESETS, Recipe, preset_recipe
from cracklib.training.results import load_results
from cracklib.training.runs import Run, load_run
from cracklib.training.studies import STUDIES, Row, Study
from cracklib.training.trainer import Trainer, estimate_seconds
from cracklib.training.verdicts import (
    Claim,
    Noise,
    Results,
    judge,
    recorded_noise,
    recorded_studies,
    row_scores,
    seed_noise,
    study_table,
)

__all__ = [
    "PRESETS",
    "STUDIES",
    "Claim",
    "Noise",
    "Plan",
    "Recipe",
    "Results",
    "Row",
    "Run",
    "Study",
    "Trainer",
    "ablate",
    "dice_loss",
    "differing_settings",
    "estimate_seconds",
    "estimate_study_seconds",
    "evaluate",
    "judge",
    "load_results",
    "load_run",
    "plan_training",
    "preset_recipe",
    "probabilities",
    "recorded_noise",
    "recorded_studies",
    "row_scores",
    "seed_noise",
    "segmentation_loss",
    "study_table",
    "train",
]
