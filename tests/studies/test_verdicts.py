import numpy as np
import pytest
from scipy import stats

from cracklib.studies import Claim, Row, Study, judge, study_table, verdict_in_words

F1 = ("strict", "f1")
TWO_ROWS = Study("unet", "Ours", {"old": Row({}, 0.5), "new": Row({}, 0.52)}, measure=F1)


def scored(score, dataset=TWO_ROWS.dataset):
    strict = dict.fromkeys(["f1", "iou"], score)
    return {
        "settings": {"dataset": dataset},
        "steps": 1,
        "seconds": 1,
        "scores": {"strict": strict},
    }


def made_up(**rows):
    return {row: list(map(scored, scores)) for row, scores in rows.items()}


def counted(recalls, sizes, photos):
    """A run that finds this share of each picture's crack pixels."""
    found = np.rint(recalls * sizes).astype(int)
    counts = np.stack([found, 0 * found, sizes - found, 0 * found], axis=1)
    scores = {"strict": {"recall": found.sum() / sizes.sum()}}
    return {"scores": scores, "counts": {"photos": photos, "strict": counts}}


def test_the_interval_is_that_of_the_paired_t_test_at_the_claims_share_of_the_risk():
    scores = {"a": [0.80, 0.83, 0.87], "b": [0.82, 0.86, 0.89], "c": [0.5, 0.9, 0.7]}
    study = Study("unet", "Ours", dict.fromkeys(scores, Row({})), measure=F1)
    for claim in judge(study, made_up(**scores)):
        test = stats.ttest_rel(scores[claim.better], scores[claim.worse])
        assert claim.interval == pytest.approx(tuple(test.confidence_interval(0.975)))


@pytest.mark.parametrize(
    ("gaps", "words"),
    [
        ([0.020, 0.021, 0.022], "supported"),
        ([0.010, 0.011, 0.012], "supported, but smaller than published"),
        ([-0.020, -0.021, -0.022], "contradicted"),
        ([-0.001, 0.000, 0.002], "smaller than published"),
        ([0.0, 0.01, 0.03], "undecided; about 13 seeds would decide"),
        ([0.3], "no verdict"),
    ],
)
def test_verdicts(gaps, words):
    [claim] = judge(TWO_ROWS, made_up(old=[0.5] * 3, new=[0.5 + gap for gap in gaps]))
    assert verdict_in_words(claim) == words


def test_a_gap_published_on_other_data_cannot_be_ruled_out():
    results = made_up(old=[0.5] * 3, new=[0.499, 0.5, 0.502])
    assert judge(TWO_ROWS._replace(comparable=False), results)[0].verdict == "undecided"
    assert judge(TWO_ROWS._replace(dataset="walls"), results)[0].verdict == "undecided"


def test_the_seeds_that_would_decide_do_so_four_times_in_five():
    seen = Claim("", "", (0.0, 0.004, 0.011, -0.003), risk=0.025)
    draws = np.random.default_rng(0).normal(
        seen.gap, np.std(seen.gaps, ddof=1), (300, seen.seeds_needed)
    )
    decided = [seen._replace(gaps=tuple(gaps.tolist())).verdict == "supported" for gaps in draws]
    assert np.mean(decided) == pytest.approx(0.8, abs=0.06)


def test_a_lead_that_rests_on_one_photo_is_not_supported_however_many_crops_it_has():
    study = TWO_ROWS._replace(measure=("strict", "recall"), comparable=False)
    sizes, lead = np.full(40, 1000), np.repeat([0.2, 0], 20)

    def claim(photos):
        old = [counted(np.full(40, 0.5 + seed / 100), sizes, photos) for seed in range(3)]
        new = [counted(0.5 + seed / 100 + lead, sizes, photos) for seed in range(3)]
        return judge(study, {"old": old, "new": new})[0]

    apart = [str(number) for number in range(40)]
    assert claim(apart).verdict == "supported"
    assert verdict_in_words(claim(["one"] * 20 + apart[20:])).endswith("needs more test photos")
    assert claim(["one"] * 40).verdict == "undecided"


def coverage(tables, seeds, seed_luck, photo_luck, in_folds=0):
    """The share of simulated studies in which all three intervals hold the true gap of 0.01.

    Every seed is scored on 48 photos, and on a fifth of the crops of `in_folds` further ones.
    """
    photos = 48 + in_folds
    rng, rows = np.random.default_rng(0), dict.fromkeys("abcd", Row({}))
    study = Study("unet", "Ours", rows, measure=("strict", "recall"))
    right = 0
    for _ in range(tables):
        photo = np.repeat(np.arange(photos), rng.geometric(0.45, photos))  # a few have many crops
        sizes = (1e4 * rng.lognormal(0, 0.5, len(photo))).astype(int)
        recalls = (
            0.6
            + 0.01 * np.arange(4)[:, None, None]
            + rng.normal(0, 0.03, (1, seeds, 1))  # the luck that the rows share
            + rng.normal(0, seed_luck, (4, seeds, 1))
            + rng.normal(0, photo_luck, (4, 1, photos))[..., photo]
            + rng.normal(0, 0.01, (4, seeds, photos))[..., photo]
        )
        lists = [photo < 48] * seeds
        if in_folds:
            cuts = [rng.permutation(len(photo)) % 5 for _ in range(0, seeds, 5)]
            lists = [(photo < 48) | (cuts[seed // 5] == seed % 5) for seed in range(seeds)]
        results = {
            row: [
                counted(run[at], sizes[at], photo[at]) for run, at in zip(runs, lists, strict=True)
            ]
            for row, runs in zip(rows, recalls, strict=True)
        }
        right += all(abs(claim.gap - 0.01) <= claim.margin for claim in judge(study, results))
    return right / tables


@pytest.mark.slow
@pytest.mark.parametrize(
    ("seeds", "seed_luck", "photo_luck"), [(3, 0.01, 0), (5, 0.003, 0.02), (5, 0, 0.05)]
)
def test_all_of_a_studys_intervals_hold_in_nineteen_of_twenty(seeds, seed_luck, photo_luck):
    assert 0.925 <= coverage(400, seeds, seed_luck, photo_luck) <= 0.995


@pytest.mark.slow
def test_the_intervals_hold_when_each_seed_adds_a_fold_of_its_own():
    assert 0.925 <= coverage(300, 10, 0.003, 0.05, in_folds=110) <= 0.995


def test_a_table_says_when_folds_were_scored_too():
    results = made_up(old=(0.1, 0.2), new=(0.2, 0.4))
    assert "Scored on the test list." in study_table(TWO_ROWS, results)
    results["old"][0]["settings"]["resplit"] = "fold"
    assert "and on a fifth of the other pictures" in study_table(TWO_ROWS, results)


def test_a_rows_name_stays_text():
    names = ["a|b", "<img src=x>"]
    study = TWO_ROWS._replace(rows=dict.fromkeys(names, Row({})))
    text = study_table(study, made_up(**dict.fromkeys(names, (0.1, 0.2))))
    assert r"| a\|b | 2 |" in text and r"*\<img src=x>* beats" in text
