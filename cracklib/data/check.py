"""Reading a whole dataset once, to find what would spoil a training run."""

import math
import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from cracklib.data.catalogue import CATALOGUE
from cracklib.data.datasets import load_dataset
from cracklib.data.masks import ANY, HOW_TO_STATE, CrackValue
from cracklib.data.orientation import exif_orientation
from cracklib.data.samples import Dataset, FileSample, Sample
from cracklib.data.summaries import summarise
from cracklib.errors import CracklibError

USUAL_CRACK_VALUES = {"1", "255", "65535"}  # "on" at 1, 8 and 16 bits


@dataclass
class Report:
    dataset: Dataset
    crack_share: dict[str, float] = field(default_factory=dict)  # of each split's pixels
    fingerprints: dict[Sample, str] = field(default_factory=dict)  # of the readable samples
    mask_fingerprints: dict[Sample, str] = field(default_factory=dict)  # of their decoded masks
    duplicates: list[list[str]] = field(default_factory=list)  # equal photos in different splits
    problems: list[str] = field(default_factory=list)  # these stop a training run
    warnings: list[str] = field(default_factory=list)

    def contact_sheet(self, count: int = 24) -> Image.Image:
        """Up to `count` readable pairs from all over the dataset."""
        readable = list(self.fingerprints)
        count = min(count, len(readable))
        return contact_sheet([readable[n * len(readable) // count] for n in range(count)])

    def __str__(self) -> str:
        lines = [str(self.dataset), f"Terms: {self.dataset.terms}"]
        lines += filter(None, (self.dataset.how_labelled, self.dataset.how_split))
        for split, share in self.crack_share.items():
            lines.append(f"{split:5} {len(self.dataset.splits[split]):6} pairs  {share:6.2%} crack")
        lines.append(f"Duplicates across splits: {len(self.duplicates)}")
        lines += [f"Warning: {line}" for line in _first(self.warnings)]
        lines += [f"Problem: {line}" for line in _first(self.problems)] or ["No problems found."]
        return "\n".join(lines)


def check_dataset(
    dataset: Dataset | str | os.PathLike,
    crack_value: CrackValue = None,
    photo: str | None = None,
    line_width: int | None = None,
) -> Report:
    """Decode every pair, and report what was found. Print the result."""
    if not isinstance(dataset, Dataset):
        dataset = load_dataset(dataset, crack_value, photo, line_width)
    report = Report(dataset, problems=list(dataset.unpaired), warnings=list(dataset.warnings))
    copies, guessed = defaultdict(list), {}
    for split, samples in dataset.splits.items():
        cracks = pixels = 0
        for sample in samples:
            try:
                pair = summarise(sample)
            except CracklibError as error:
                report.problems.append(str(error))
                continue
            if pair.guessed_value:
                guessed[pair.guessed_value] = sample.name
            if isinstance(sample, FileSample) and pair.looks_turned:
                doubt = f"The mask of {sample.picture_path} looks rotated or mirrored"
                if exif_orientation(sample.picture_path) in (1, exif_orientation(sample.mask_path)):
                    report.warnings.append(f"{doubt}.")
                else:
                    report.problems.append(f"{doubt}: it ignores the photo's EXIF rotation.")
            report.fingerprints[sample] = pair.fingerprint
            report.mask_fingerprints[sample] = pair.mask_fingerprint
            copies[pair.fingerprint].append((split, sample.name))
            cracks, pixels = cracks + pair.cracks, pixels + pair.pixels
        report.crack_share[split] = cracks / max(pixels, 1)

    # Each of these masks is plain alone. Together they may be two classes of which one is crack.
    if len(guessed) > 1 and not guessed.keys() <= USUAL_CRACK_VALUES:
        found = ", ".join(f"{value} in {name}" for value, name in guessed.items())
        report.problems.append(f"The masks use different values: {found}. {HOW_TO_STATE}")
    if not (report.problems or any(report.crack_share.values()) or dataset.name in CATALOGUE):
        # A class name has been looked up already. A mistyped value shows only now.
        stated = {each.crack_value for each in report.fingerprints if type(each) is FileSample}
        report.problems += [f"No mask holds the crack value {v}." for v in stated - {None, ANY}]
    for places in copies.values():
        if len({split for split, _ in places}) > 1:
            report.duplicates.append([f"{name} ({split})" for split, name in places])
    report.warnings += [f"The same photo: {', '.join(names)}." for names in report.duplicates]
    if dataset.splits.get("train") and not dataset.crack_free and not report.crack_share["train"]:
        report.warnings.append("No training mask has a crack pixel.")
    return report


def verify_for_training(*datasets: Dataset) -> list[Report]:
    """Refuse datasets that cannot be trained on together; else, a report for each one on disk."""
    # Generated pictures cannot be faulty, and drawing them all would take seconds.
    on_disk = [dataset for dataset in datasets if dataset.name != "generated"]
    reports = [check_dataset(dataset) for dataset in on_disk]
    problems = [problem for report in reports for problem in report.problems]
    has_cracks = len(on_disk) < len(datasets) or any(each.crack_share["train"] for each in reports)
    if not problems and not has_cracks:
        problems.append(f"No training mask has a crack pixel. If some should: {HOW_TO_STATE}")
    if problems:
        names = ", ".join(map(str, datasets))
        raise CracklibError("\n  ".join([f"Cannot train on {names}:", *_first(problems)]))
    return reports


def verify_for_scoring(dataset: Dataset, split: str) -> Report:
    """Refuse a dataset that training would refuse, unless only for having no cracks."""
    scored = dataset.split(split)
    if dataset.name == "generated":
        return Report(dataset)
    # A user's folder is read whole: some faults show only beside the masks of another split.
    is_named = dataset.name in CATALOGUE
    report = check_dataset(replace(dataset, splits={split: scored}) if is_named else dataset)
    if report.problems:
        problems = _first(report.problems)
        raise CracklibError("\n  ".join([f"Cannot score on {dataset}:", *problems]))
    return report


def contact_sheet(samples: Sequence[Sample], columns: int = 4, side: int = 192) -> Image.Image:
    """Each photo beside a copy with its mask in red."""
    rows, caption = max(1, math.ceil(len(samples) / columns)), 16
    sheet = Image.new("RGB", (columns * 2 * side, rows * (side + caption)), "white")
    for index, sample in enumerate(samples):
        image, mask = sample.load()
        left, top = index % columns * 2 * side, index // columns * (side + caption)
        marked = np.where(mask[..., None], np.array([255, 0, 0], np.uint8), image)
        for offset, pixels in ((0, image), (side, marked)):
            tile = ImageOps.pad(Image.fromarray(pixels), (side - 2, side - 2), color="white")
            sheet.paste(tile, (left + offset, top + caption))
        ImageDraw.Draw(sheet).text((left + 2, top + 2), sample.name[-56:], fill="black")
    return sheet


def _first(lines: list[str], count: int = 10) -> list[str]:
    return lines if len(lines) <= count else [*lines[:count], f"... and {len(lines) - count} more."]
