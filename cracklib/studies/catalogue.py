"""The course's studies: each row is a few typed options, beside the figure that was published."""

from typing import Any

from cracklib.errors import CracklibError, unknown
from cracklib.importing import import_object
from cracklib.studies.design import Row, Study


def find_study(study: str | Study) -> Study:
    """A name in `STUDIES`, or "module:name" for a study in a file of your own."""
    if isinstance(study, Study):
        return study
    if ":" in study:
        found = import_object(study)
        if not isinstance(found, Study):
            raise CracklibError(f"{study} is a {type(found).__name__}, not a Study.")
        return found
    if study not in STUDIES:
        raise unknown("study", study, STUDIES)
    return STUDIES[study]


def _hfr(table: str, rows: dict[str, Row], seeds: int = 1, **design: Any) -> Study:
    source = f"Published: HFR-Mamba's {table}, IoU on CrackTree200"
    design.setdefault("measure", ("strict", "iou"))
    return Study("hfr-mamba-tiny", source, rows, seeds=seeds, comparable=False, **design)


def _mixer(
    table: str, rows: dict[str, Row], on: str = "DeepCrack", seeds: int = 1, **design: Any
) -> Study:
    source = f"Published: MixerCSeg's {table}, mIoU on {on}"
    return Study("mixercseg", source, rows, seeds=seeds, **design)


def _sweep(option: str, label: str, published: dict[Any, float | None]) -> dict[str, Row]:
    return {label.format(value): Row({option: value}, score) for value, score in published.items()}


_SEGFORMER = {"decoder": "segformer", "decoder_width": 64}
_PLAIN_CONV = {"edge_conv": False, "gating": False}
_VMAMBA = {"mixer": "vmamba", "degconv": False, **_SEGFORMER}
# The ends of the two tables of parts, which are also trained for longer.
_HFR_FIRST = Row({"wavelet_branch": False, "decoder": "direct"}, 0.7674)
_HFR_LAST = Row({}, 0.7934)
_MIXER_FIRST = Row(_VMAMBA, 0.8826)
_MIXER_LAST = Row({}, 0.9151)

# The main studies' training. Muon on small crops learns most in a minute of a laptop, and
# with the selection norm every block learns at the same rate, so the recipe favours none.
MAIN_RECIPE = {
    "steps": 1000, "crop": 96, "tile": 768, "near_crack": 0.7, "occlude": 0,
    "optimizer": "muon", "learning_rate": 5e-3, "average": 0.99, "validation_pictures": 4,
    "selection_norm": True, "gentle_rate": 1,
}  # fmt: skip
# MixerCSeg with cheaper attention, norms that suit crops, and a stem that learns sooner.
LIGHT_MIXERCSEG = {
    "key_grid": 8, "merge_first": True, "heads": 2, "norm": "batch", "local_norm": "channel",
    "stem_widths": (16, 16, 16), "downsampling": "conv",
}  # fmt: skip
_MIXER_BUDGET = MAIN_RECIPE | LIGHT_MIXERCSEG

# In mIoU: a score at one fixed threshold, pooled over the pictures, varies more between seeds.
_HFR_PILOT = _hfr("Table 5", seeds=5, budget=MAIN_RECIPE, measure=("paper", "miou"), rows={
    "backbone": _HFR_FIRST,
    "+ wavelet branch": Row({"decoder": "direct"}, 0.7782),
    "+ decoder": Row({"skip": "none", "deep_supervision": False}, 0.7836),
    "+ SPA": Row({"deep_supervision": False}, 0.7902),
    "+ deep supervision": _HFR_LAST,
})  # fmt: skip
_MIXER_PILOT = _mixer("Table 3", seeds=5, budget=_MIXER_BUDGET, rows={
    "VMamba": _MIXER_FIRST,
    "+ TransMixer": Row({"degconv": False, **_SEGFORMER}, 0.9016),
    "+ DEGConv": Row(_SEGFORMER, 0.9097),
    "+ SRF": _MIXER_LAST,
})  # fmt: skip
_DELTA_PILOT = Study(
    "mixercseg", "Ours: whether the channels of large Δ are the ones for attention",
    best="largest Δ", budget=_MIXER_BUDGET, rows={
        "largest Δ": Row({"split_rule": "top"}),
        "smallest Δ": Row({"split_rule": "bottom"}),
        "a random half": Row({"split_rule": "random"}),
    },
)  # fmt: skip


def _in_full(pilot: Study) -> Study:
    """With what the pilots lacked: more seeds, and more test photos."""
    return pilot._replace(seeds=10, budget={**pilot.budget, "resplit": "fold"})


STUDIES = {
    "hfr-components": _in_full(_HFR_PILOT),
    "mixer-components": _in_full(_MIXER_PILOT),
    "delta-split": _in_full(_DELTA_PILOT),
    # Plain VMamba stages: attention would give the other rows a long range of their own.
    "scan": Study(
        "mixercseg", "Ours: whether the scan earns its place",
        best="selective scan", budget=_MIXER_BUDGET, rows={
            "selective scan": Row(_VMAMBA),
            "scan without its state": Row({**_VMAMBA, "scan": "stateless"}),
            "convolution in its place": Row({**_VMAMBA, "scan": "convolution"}),
            # At half its usual widths, a step takes about as long as one of the first row.
            "U-Net, equal time": Row(
                {"model": "unet", "widths": (8, 16, 32, 64, 64)}, equal_time=True
            ),
        },
    ),
    # The table left its first claim undecided, and said how many seeds would decide it.
    "wavelet-follow-up": _in_full(_HFR_PILOT)._replace(
        seeds=15, first_seed=10,
        rows={row: _HFR_PILOT.rows[row] for row in ("backbone", "+ wavelet branch")},
    ),
    "hfr-pilot": _HFR_PILOT,
    "mixer-pilot": _MIXER_PILOT,
    "delta-pilot": _DELTA_PILOT,
    # Have 1,000 steps brought out the gain of a whole table, or only who starts fastest?
    "longer-hfr": _hfr(
        "Table 5", budget=MAIN_RECIPE | {"steps": 3000}, measure=("paper", "miou"), rows={
            "backbone": _HFR_FIRST,
            "all four parts": _HFR_LAST,
        },
    ),
    "longer-mixer": _mixer("Table 3", budget=_MIXER_BUDGET | {"steps": 3000}, rows={
        "VMamba": _MIXER_FIRST,
        "all three parts": _MIXER_LAST,
    }),
    "leaky-split": Study(
        "mixercseg-fast", "Ours: what other crops of the test photos add in training",
        measure=("strict", "f1"), rows={
            "split by photo": Row({"resplit": "photo"}),
            "split at random": Row({"resplit": "crop"}),
        },
    ),
    "hfr-lambda": _hfr("Fig. 8", best="side losses × 0.4", rows=_sweep(
        "sides", "side losses × {}", {0.2: None, 0.4: 0.7934, 0.6: None, 0.8: None},
    )),
    "hfr-fusion": _hfr("Table 6 and Fig. 9", best="60% wavelet", rows={
        "multiplied": Row({"fusion": "multiply"}, 0.7882),
        "added": Row({"fusion": "add"}, 0.7895),
        **_sweep("psi", "{:.0%} wavelet", {
            0.2: None, 0.4: None, 0.5: 0.7903, 0.6: 0.7934, 0.8: None,
        }),
    }),
    "hfr-skip": _hfr("Table 7", best="SPA", rows={
        "squeeze-excitation": Row({"skip": "squeeze-excitation"}, 0.7821),
        "strip pooling": Row({"skip": "strip-pooling"}, 0.7894),
        "self-attention": Row({"skip": "self-attention"}, 0.7913),
        "SPA": Row({"skip": "spa"}, 0.7934),
    }),
    "hfr-resolution": _hfr("Table 8", best="400² pixels", rows={
        f"{side}² pixels": Row({"resize": side, "crop": None, "tile": side}, score)
        for side, score in {128: 0.7721, 224: 0.7784, 256: 0.7873, 400: 0.7934}.items()
    }),
    # The paper's rows are two other whole encoders, so they have no counterpart here.
    "mixer-hybrids": _mixer("Table 4", best="TransMixer", rows={
        "scan, then attention": Row({"mixer": "sequential"}),
        "scan beside attention": Row({"mixer": "parallel"}),
        "TransMixer": Row({"mixer": "transmixer"}, 0.9151),
    }),
    "mixer-gamma": _mixer("Table 5", best="50% global", rows=_sweep(
        "gamma", "{:.0%} global", {0.3: 0.9098, 0.5: 0.9151, 0.7: 0.9133, 0.9: 0.9084},
    )),
    "mixer-cell": _mixer("Table 5", best="cells of 8×8", rows=_sweep(
        "cell", "cells of {0}×{0}", {2: 0.9104, 4: 0.9141, 8: 0.9151},
    )),
    "mixer-bins": _mixer("Table 5", best="180 bins", rows=_sweep(
        "bins", "{} bins", {9: 0.9067, 36: 0.9125, 90: 0.9136, 180: 0.9151, 360: 0.9077},
    )),
    "mixer-bins-crack500": _mixer(
        "Table 11", on="Crack500", dataset="crack500", best="36 bins",
        comparable=False,  # the recorded runs had only a part of Crack500
        rows=_sweep("bins", "{} bins", {
            9: 0.7805, 18: 0.7814, 36: 0.7824, 90: 0.7813, 180: 0.7774,
        }),
    ),
    "mixer-directions": _mixer("Table 6", {
        "learned angles": Row({"directions": "learned"}, 0.9106),
        "Sobel's angles": Row({"directions": "sobel"}, 0.9151),
    }),
    "mixer-branches": _mixer("Table 7", best="both branches", rows={
        "neither branch": Row({"mixer": "vmamba"}, 0.9082),
        "local branch alone": Row({"global_branch": False}, 0.9120),
        "global branch alone": Row({"local_branch": False}, 0.9136),
        "both branches": Row({}, 0.9151),
    }),
    "mixer-pooling": _mixer("Table 8", _sweep(
        "local_pool", "{} pooling", {"average": 0.9147, "max": 0.9151},
    )),
    "mixer-degconv": _mixer("Table 9", {
        "no DEGConv": Row({"degconv": False}, 0.9052),
        "+ views": Row({"directions": "none", **_PLAIN_CONV}, 0.9074),
        "+ direction embedding": Row(_PLAIN_CONV, 0.9107),
        "+ EdgeConv": Row({"gating": False}, 0.9132),
        "+ gating": Row({}, 0.9151),
    }),
    "mixer-depth": _mixer("Table 10", best="depth 1", rows=_sweep(
        "depth", "depth {}", {1: 0.9151, 2: 0.9141, 4: 0.9126, 6: 0.9073},
    )),
    "mixer-loss": _mixer("Section 3.6", {
        "BCE 0.87, Dice 0.13": Row({"bce": 0.87, "dice": 0.13}),  # the released code's
        "BCE 1, Dice 5": Row({"bce": 1, "dice": 5}, 0.9151),
    }),
    "fast-departures": Study("mixercseg-fast", "Ours: each departure undone", seeds=1, split="val",
                             best="mixercseg-fast", rows={
        "mixercseg-fast": Row({}),
        "attention to every token": Row({"key_grid": None}),
        "eight heads": Row({"heads": 8}),
        "split before the merge": Row({"merge_first": False}),
        "gathered channels": Row({"routing": "gather"}),
        "branches replace": Row({"branch_residual": False}),
        "narrow stem": Row({"stem_widths": (2, 4, 8)}),
        "paper's widths": Row(
            {"widths": (16, 32, 64, 128), "state_sizes": (8, 8, 16, 16), "expand": 2}
        ),
        "bottleneck downsampling": Row({"downsampling": "bottleneck"}),
        "narrow decoder": Row({"decoder_width": 8}),
        "no detail path": Row({"detail_path": False}),
        "180 bins": Row({"bins": 180}),
        "group norms": Row({"norm": "group", "local_norm": "group"}),
    }),
}  # fmt: skip
