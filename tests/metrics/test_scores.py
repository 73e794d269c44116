import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cracklib import CracklibError
from cracklib.metrics import paper_scale, paper_scores, picture_counts, strict_scores

seeds = st.integers(0, 10**6)
EMPTY, LINE = np.zeros((20, 20), bool), np.zeros((20, 20), bool)
LINE[10] = True


def outcomes(predicted, mask):
    return [np.sum((predicted == p) & (mask == m)) for p, m in ((1, 1), (1, 0), (0, 1), (0, 0))]


@given(seeds, st.integers(0, 1000))
def test_counts_equal_direct_thresholding(seed, step):
    rng = np.random.default_rng(seed)
    # Values on the thresholds themselves are where a histogram could go wrong.
    probability = np.concatenate([rng.random(200), np.arange(1001) / 1000])[None]
    mask = rng.random(probability.shape) < 0.3
    thresholds = np.array([0, 0.5, step / 1000, 1])
    counts = picture_counts(probability, mask, thresholds)
    expected = [outcomes(probability > threshold, mask) for threshold in thresholds]
    assert np.transpose([counts.tp, counts.fp, counts.fn, counts.tn]).tolist() == expected


def test_strict_pools_counts_over_pictures():
    pairs = [
        ([[0.9, 0.9, 0.1, 0.1]], [[True, False, True, False]]),
        ([[0.6, 0.5, 0.7]], [[True, False, False]]),
    ]
    expected = {"iou": 2 / 5, "miou": 2 / 5, "f1": 4 / 7, "precision": 1 / 2, "recall": 2 / 3}
    expected |= {"accuracy": 4 / 7, "threshold": 0.5, "pictures": 2}
    assert strict_scores(iter(pairs), shape_scores=False) == pytest.approx(expected)


@pytest.mark.parametrize(("shift", "tolerant"), [(1, 1), (2, 1), (3, 0)])
def test_tolerance_is_two_pixels(shift, tolerant):
    scores = strict_scores([(np.roll(LINE, shift, axis=0), LINE)])
    assert (scores["f1"], scores["cldice"], scores["f1_tolerant"]) == (0, 0, tolerant)


def test_cldice_forgives_width_but_not_gaps():
    mask, wide = np.zeros((2, 9, 200), bool)
    mask[4], wide[3:6] = True, True
    scores = strict_scores([(wide, mask)])
    assert scores["f1"] == 0.5 and scores["cldice"] > 0.98
    assert strict_scores([(mask & (np.arange(200) < 100), mask)])["cldice"] == pytest.approx(2 / 3)


@pytest.mark.parametrize(
    ("predicted", "mask", "score"), [(EMPTY, EMPTY, 1), (EMPTY, LINE, 0), (LINE, EMPTY, 0)]
)
def test_empty_pictures_follow_the_conventions(predicted, mask, score):
    strict = strict_scores([(predicted, mask)])
    assert {
        strict[key] for key in ("iou", "f1", "precision", "recall", "cldice", "f1_tolerant")
    } == {score}
    paper = paper_scores([(predicted * np.uint8(255), mask)])
    assert {paper[key] for key in ("ods", "ois", "f1", "precision", "recall")} == {0}
    assert paper["miou"] == (0 if score else 0.475)


@given(seeds)
def test_paper_scores_equal_a_loop_over_thresholds(seed):
    rng = np.random.default_rng(seed)
    masks = rng.random((3, 12, 12)) < 0.3
    pairs = [(paper_scale(rng.normal(2.0 * mask - 1)), mask) for mask in masks]
    table = [[outcomes(p / 255 > t, m) for t in np.arange(0, 1, 0.01)] for p, m in pairs]
    tp, fp, fn, tn = np.moveaxis(table, 2, 0)
    f1 = 2 * tp / (2 * tp + fp + fn)
    precision, recall = tp[:, 0].sum() / (tp + fp)[:, 0].sum(), tp[:, 0].sum() / masks.sum()
    assert paper_scores(pairs) == pytest.approx(
        {
            "miou": ((tp / (tp + fp + fn) + tn / (tn + fp + fn)) / 2).mean(0).max(),
            "ods": f1.mean(0).max(),
            "ois": f1.max(1).mean(),
            "f1": 2 * precision * recall / (precision + recall),
            "precision": precision,
            "recall": recall,
            "pictures": 3,
        }
    )


def test_paper_scale():
    assert paper_scale(np.array([[-3, 0, 1, 4]])).tolist() == [[0, 0, 64, 255]]
    assert not paper_scale(np.array([[-3, -1]])).any()


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: strict_scores([]), "no pictures"),
        (lambda: paper_scores([]), "no pictures"),
        (lambda: strict_scores([(LINE * 3.0, LINE)]), "Probabilities"),
        (lambda: strict_scores([(LINE * np.nan, LINE)]), "nan"),
        (lambda: strict_scores([(LINE, LINE)], threshold=128), "Thresholds"),
        (lambda: strict_scores([(LINE[1:], LINE)]), "shape"),
        (lambda: strict_scores([(LINE, LINE * 255)]), "boolean"),
        (lambda: paper_scores([(LINE * 1.0, LINE)]), "paper_scale"),
        (lambda: paper_scale(LINE * np.nan), "NaN"),
    ],
)
def test_misuse_is_refused(call, cause):
    with pytest.raises(CracklibError, match=cause):
        call()


@pytest.mark.parametrize("width", range(2, 9))
def test_cldice_of_half_a_diagonal_bar(width):
    y, x = np.indices((120, 120))
    bar = (y - x >= 0) & (y - x < width) & (abs(y + x - 120) < 80)
    half = bar & (y + x < 120)
    assert strict_scores([(1.0 * half, bar)])["cldice"] == pytest.approx(2 / 3, abs=0.05)
