"""The recorded results, and the words that lesson 12 and the manual say about them."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

from cracklib.course.groove_study import GROOVE_STUDY, run_groove_study
from cracklib.metrics import Counts
from cracklib.studies import (
    STUDIES,
    judge,
    load_results,
    recorded_studies,
    row_scores,
    verdict_in_words,
)
from cracklib.training import differing_settings
from scripts.record_studies import MAIN
from scripts.write_studies import PAGE, page, summary

RECORDED, EVERYTHING = recorded_studies(), load_results()
CLAIMS = {name: judge(name, results) for name, results in RECORDED.items()}
MAIN_CLAIMS = [claim for name in MAIN for claim in CLAIMS[name]]
SCREENED = [
    claim
    for name in CLAIMS
    if STUDIES[name].seeds == 1 and not name.startswith("longer")
    for claim in CLAIMS[name]
]
TABLES, PILOTS = MAIN[:2], ["hfr-pilot", "mixer-pilot", "delta-pilot"]
PARTS = {claim.better: claim for name in TABLES for claim in CLAIMS[name]}
MAIN_RUNS = [run for name in MAIN for runs in RECORDED[name].values() for run in runs]
GROOVES = EVERYTHING["studies/scan-grooves"]["rows"]


def says(words):
    source = Path(__file__).parents[2] / "notebooks" / "src" / "12_ablations.py"
    return words in re.sub(r"\n# ", " ", source.read_text(encoding="utf-8"))


def test_the_manuals_tables_are_up_to_date():
    assert PAGE.read_text(encoding="utf-8") == page(), "run python -m scripts.write_studies"
    assert summary().count("* beats *") == len(MAIN_CLAIMS)


@pytest.mark.parametrize("name", RECORDED)
def test_recorded_rows_differ_only_as_their_study_says(name):
    rows, results = STUDIES[name].rows, RECORDED[name]
    assert list(results) == list(rows)
    varied = {"seed", "pictures", *(key for row in rows.values() for key in row.settings)}
    first = next(iter(results.values()))[0]["settings"]
    for label, runs in results.items():
        for seed, settings in enumerate(
            (run["settings"] for run in runs), STUDIES[name].first_seed
        ):
            assert settings["seed"] == seed
            assert json.loads(json.dumps(rows[label].settings)).items() <= settings.items()
            if settings["model"] == first["model"]:
                assert differing_settings(settings, first).keys() <= {"masks", *varied}


def test_the_main_studies_were_run_as_they_are_defined():
    assert STUDIES.keys() == RECORDED.keys()
    for name in [*MAIN, *PILOTS, "scan"]:
        study = STUDIES[name]
        for label, runs in RECORDED[name].items():
            assert len(runs) == study.seeds == (10 if name in MAIN else 5)
            for run in runs:
                assert run["settings"]["resplit"] == study.budget.get("resplit")
                assert run["settings"]["seed_by_layer"] and run["settings"]["gentle_rate"] == 1
                assert run["steps"] == study.budget["steps"] or study.rows[label].equal_time
    assert says("has 1,000 steps") and {run["steps"] for run in MAIN_RUNS} == {1000}
    assert max(claim.margin for claim in MAIN_CLAIMS) < 0.006


def test_what_the_lesson_says_of_the_forest_plot():
    assert says("**Four of the nine claims are decided.**") and len(MAIN_CLAIMS) == 9
    assert says("decoder helps, and so does its deep supervision. TransMixer and SRF gain less")
    assert {c.better: c.verdict for c in MAIN_CLAIMS if c.verdict != "undecided"} == {
        "+ decoder": "supported",
        "+ deep supervision": "supported",
        "+ TransMixer": "smaller than published",
        "+ SRF": "smaller than published",
    }
    assert says("The wavelet branch and DEGConv each gained with most of their ten seeds")
    assert all(np.median(PARTS[part].gaps) > 0 for part in ("+ wavelet branch", "+ DEGConv"))


def on_list_and_folds(runs):
    mious = [Counts(*np.transpose(run["counts"]["paper"])).miou for run in runs]
    return np.mean([(each[:106].mean(), each[106:].mean()) for each in mious], axis=0)


def test_what_the_lesson_says_of_the_pilots_and_the_folds():
    pilots = [claim for name in PILOTS for claim in CLAIMS[name]]
    listed = RECORDED["hfr-pilot"]["backbone"][0]["counts"]["photos"]
    assert says(f"cut from only {len(set(listed))} photos") and says("the photos left more doubt")
    assert any(claim.photo_margin > claim.seed_margin for claim in pilots)
    assert says("Six of the nine margins are shorter. Those of the Δ study grew")
    grew = [(a, b) for a, b in zip(pilots, MAIN_CLAIMS, strict=True) if b.margin > a.margin]
    assert [after.better for _, after in grew] == ["+ SPA", "largest Δ", "largest Δ"]
    assert says("its pilot's five gaps lay closer together")
    assert all(np.std(before.gaps) < np.std(after.gaps) for before, after in grew)
    assert says("SPA, which the pilot had found to help") and grew[0][0].verdict == "supported"

    rows = {row: runs for name in TABLES for row, runs in RECORDED[name].items()}
    assert all(run["counts"]["photos"][:106] == listed for runs in rows.values() for run in runs)
    scores = {row: on_list_and_folds(runs) for row, runs in rows.items()}
    assert says("much easier than the rest of the dataset,** by more than 0.1 mIoU")
    assert all(on_list > max(0.9, on_folds + 0.1) for on_list, on_folds in scores.values())
    assert says("SPA gains a little on the easy pictures and loses on the others")
    assert np.sign(scores["+ SPA"] - scores["+ decoder"]).tolist() == [1, -1]


def test_what_the_lesson_says_of_the_prices():
    wavelet, degconv = (PARTS[part].seeds_needed for part in ("+ wavelet branch", "+ DEGConv"))
    assert says(f"branch would take about {wavelet} seeds, and DEGConv about {degconv}")
    assert says("Δ rule would take over a thousand")
    assert verdict_in_words(CLAIMS["delta-split"][0]).endswith("1,000 seeds would not decide")
    assert says("no number of seeds would settle SPA")
    spa = PARTS["+ SPA"]
    assert spa.seeds_needed is None and spa.photo_margin > abs(spa.gap)
    assert says("Stopping after eight seeds would have given us a finding")
    eight = {row: runs[:8] for row, runs in RECORDED["mixer-components"].items()}
    assert judge("mixer-components", eight)[1].verdict == "supported"


def test_what_the_lesson_says_of_the_follow_up():
    [again], first = CLAIMS["wavelet-follow-up"], PARTS["+ wavelet branch"]
    assert says("fifteen seeds that the table had not used") and len(again.gaps) == 15
    assert STUDIES["wavelet-follow-up"].first_seed == len(first.gaps)
    assert says("ahead again, and again just short of a verdict")
    assert 0.9 * again.margin < again.gap < again.margin
    assert says("its gap came out smaller, and its spread larger")
    assert again.gap < first.gap and np.std(again.gaps) > np.std(first.gaps)


def spread_left_by_pairing(name, claim):
    scores = row_scores(name, RECORDED[name])
    return np.std(claim.gaps) / np.hypot(np.std(scores[claim.better]), np.std(scores[claim.worse]))


def test_what_the_lesson_says_of_delta_and_of_pairing():
    reversed_rule, _ = CLAIMS["delta-split"]
    assert says("the score moved by less than 0.002 mIoU") and abs(reversed_rule.gap) < 0.002
    assert says("worth less than 0.007 over its opposite") and reversed_rule.interval[1] < 0.007
    assert says(f"as a whole with {CLAIMS['mixer-components'][0].published_gap:.3f}")
    assert says("A random half had the highest mean, in the pilot too, though neither gap is")
    for over_smallest, over_random in (CLAIMS["delta-split"], CLAIMS["delta-pilot"]):
        assert over_random.gap < min(0, over_smallest.gap) and over_random.verdict == "undecided"
    assert says("falls by nearly half")
    assert spread_left_by_pairing("delta-split", reversed_rule) == pytest.approx(0.55, abs=0.05)
    assert says("little of the training's luck was shared")
    assert np.median([spread_left_by_pairing(n, c) for n in PILOTS[:2] for c in CLAIMS[n]]) > 0.75


def test_what_the_lesson_says_of_longer_training():
    def ends(name):
        first, *_, last = (row[0] for row in row_scores(name, RECORDED[name]).values())
        return np.array([first, last])

    hfr, mixer = ([ends(f"{x}-pilot"), ends(f"longer-{x}")] for x in ("hfr", "mixer"))
    assert says("Every row is still learning") and (np.diff([hfr, mixer], axis=1) > 0).all()
    short, long = np.diff(hfr).ravel()
    assert says("catches up by about a third") and long / short == pytest.approx(2 / 3, abs=0.05)
    assert says("gain nothing at either length") and (np.diff(mixer) < 0).all()
    assert says("a VMamba of 0.883, and ours is far better") and mixer[0][0] > 0.9


def test_what_the_lesson_says_of_the_screening_and_the_leak():
    assert {claim.verdict for claim in SCREENED} == {"no verdict"}
    assert says("Our dots fall on both sides, and most are within 0.01 of zero")
    assert 0.25 < np.mean([claim.gap > 0 for claim in SCREENED]) < 0.75
    assert np.mean([abs(claim.gap) < 0.01 for claim in SCREENED]) > 0.5
    assert says("suffers from very small pictures")
    assert max(SCREENED, key=lambda claim: abs(claim.gap)).worse == "128² pixels"
    [leak] = CLAIMS["leaky-split"]
    assert says(f"This claim is {leak.verdict}: **the leak adds about {leak.gap:.2f} F1**")


def test_what_the_lesson_says_of_long_range():
    assert says("On the puzzle, all three claims are supported")
    assert [claim.verdict for claim in judge(GROOVE_STUDY, GROOVES)] == ["supported"] * 3
    scan, stateless, *rivals = row_scores(GROOVE_STUDY, GROOVES).values()
    assert says("solves it with every seed") and min(scan) > 0.99
    assert says("little better than a coin") and max(stateless) < 0.6
    assert says("both stop near 0.85") and np.mean(rivals, axis=1) == pytest.approx(0.85, abs=0.02)
    assert says("On cracks the scan has the lowest mean of the four.** None of the gaps is decided")
    assert all(claim.gap < 0 and claim.verdict == "undecided" for claim in CLAIMS["scan"])
    assert says("the state is worth less than 0.005") and CLAIMS["scan"][0].interval[1] < 0.005
    unet, fast = (
        EVERYTHING[name]["tests"][0]["scores"]["miou"]
        for name in ("runs/unet-deepcrack-712", "shipped/mixercseg-fast-deepcrack-712")
    )
    assert says("is within 0.01 of `mixercseg-fast`") and abs(unet - fast) < 0.01
    assert says("it beats the published MixerCSeg") and unet > 0.9151


@pytest.mark.slow
def test_the_groove_study_runs():
    results = run_groove_study(seeds=2, steps=2)
    assert all(claim.photo_margin is not None for claim in judge(GROOVE_STUDY, results))
    assert [len(runs) for runs in results.values()] == [2] * len(GROOVE_STUDY.rows)
