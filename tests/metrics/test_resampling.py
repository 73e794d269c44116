"""How far a short list's score can be trusted."""

import numpy as np

from scripts.validate import resampled_f1

FOUND, MISSED = (10, 10, 10, 10), (0, 10, 0, 10)


def test_the_crops_of_one_photo_are_drawn_together():
    hits, rng = np.array([FOUND] * 8 + [MISSED] * 8), np.random.default_rng(0)
    assert set(resampled_f1(hits, ["a"] * 8 + ["b"] * 8, rng)) == {0, 0.5, 1}
    assert 0.11 < np.std(resampled_f1(hits, list("abcdefghijklmnop"), rng)) < 0.14  # 0.5 / √16
