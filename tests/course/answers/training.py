import numpy as np
import torch

from cracklib.course.exercises.training import pooled_f1, tversky_loss
from cracklib.metrics import strict_scores
from cracklib.training import Recipe, dice_loss


def f1_without_guard(pairs):
    found = sum(int(((p > 0.5) & mask).sum()) for p, mask in pairs)
    return 2 * found / (2 * found + sum(int(((p > 0.5) != mask).sum()) for p, mask in pairs))


def tversky_from_sums(logits, masks, beta):
    p = torch.sigmoid(logits).flatten()
    return 1 - (2 * p @ masks.flatten() + 1) / (2 * torch.lerp(p.sum(), masks.sum(), beta) + 1)


# Correct answers that are written differently, where possible with the package's own code.
OTHER_WAYS = {
    "tversky_loss": tversky_from_sums,
    "polynomial_rate": lambda step, steps, peak: Recipe(
        schedule="polynomial", warmup=0, learning_rate=peak
    ).rate_at(step, steps),
    "pooled_f1": lambda pairs: strict_scores(pairs)["f1"],
}
# Plausible mistakes, under words that the check must say about them.
MISTAKES = {
    "tversky_loss": {
        "swapped": lambda x, masks, beta: tversky_loss(x, masks, 1 - beta),
        "1 minus": lambda x, masks, beta: 1 - tversky_loss(x, masks, beta),
        "No gradient": lambda x, masks, beta: tversky_loss((x > 0) * 99.0 - 50, masks, beta),
        "With β": lambda x, masks, beta: dice_loss(x, masks),
        "one number": lambda x, masks, beta: x.sigmoid() * masks,
    },
    "polynomial_rate": {
        "share of the run that is left": lambda step, steps, peak: (
            peak * (1 - (step / steps) ** 0.9)
        ),
        "straight line": lambda step, steps, peak: peak * (1 - step / steps),
        "Step 0": lambda step, steps, peak: (peak * (1 - step / steps)) ** 0.9,
        "`return` missing": lambda step, steps, peak: None,
    },
    "pooled_f1": {
        "mean of each": lambda pairs: np.mean([pooled_f1([pair]) for pair in pairs]),
        "IoU": lambda pairs: strict_scores(pairs)["iou"],
        "nothing labelled": f1_without_guard,
        "np.stack(pairs)` raised ValueError": lambda pairs: np.stack(pairs),
    },
}
