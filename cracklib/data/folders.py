"""A user's folder → a dataset that can say how it was labelled and how it was split."""

from collections import Counter
from pathlib import Path

from cracklib.data.classes import choose_classes, mask_value, read_legend
from cracklib.data.drawings.labelme import LINE_WIDTH
from cracklib.data.drawings.reading import split_list
from cracklib.data.finding import Labels, find_labels
from cracklib.data.layouts import Pair, plain_stem
from cracklib.data.masks import ANY, CrackValue, is_mask_value
from cracklib.data.samples import Dataset, DrawnSample, FileSample, Sample
from cracklib.data.splits import (
    SPLIT_NAMES,
    fill_splits,
    guess_photos,
    split_folder,
    split_named,
    stated_photos,
)
from cracklib.errors import CracklibError

WIDEST_LINE = 1000


def read_folder(
    folder: Path, crack_value: CrackValue, photo: str | None, line_width: int | None
) -> Dataset:
    """See `load_dataset`."""
    width = LINE_WIDTH if line_width is None else line_width
    if width not in range(1, WIDEST_LINE + 1):
        raise CracklibError(
            f"The line width is a whole number from 1 to {WIDEST_LINE}, not {width!r}."
        )
    labels = find_labels(folder)
    if not labels.pairs:
        raise CracklibError(
            f"No photo with a mask in {folder}. Put photos in images/ and masks of the same names "
            "in masks/, or export LabelMe, COCO, YOLO or Pascal VOC labels with their photos."
            + "".join(f"\n  {problem}" for problem in labels.problems[:3])
        )
    placed_by = _place(folder, labels)
    names = [pair.picture.relative_to(folder) for pair in placed_by]
    stems = [plain_stem(name) for name in names]
    photos = guess_photos(stems) if photo is None else stated_photos(names, photo)
    given = [split_named(name) for name in placed_by.values()]
    splits = fill_splits(given, photos)
    value, classes = _what_is_crack(labels, crack_value)

    samples: dict[str, list[Sample]] = {split: [] for split in SPLIT_NAMES}
    for pair, name, source, split in zip(placed_by, names, photos, splits, strict=True):
        if drawing := labels.drawn.get(pair.picture):
            sample: Sample = DrawnSample(
                name.as_posix(), source, *pair, crack_value,
                drawing=drawing, classes=classes, line_width=int(width),
            )  # fmt: skip
        else:
            sample = FileSample(name.as_posix(), source, *pair, value)
        samples[split].append(sample)

    warnings = list(labels.warnings)
    places = Counter(source for source, _ in set(zip(photos, splits, strict=True)))
    grouped = {source for source, stem in zip(photos, stems, strict=True) if source != stem}
    shared = sorted(each for each in places if places[each] > 1 and (photo or each in grouped))
    if shared:
        warnings.append(
            f"The given splits share {len(shared)} source photos, such as {shared[0]}, which "
            "flatters the scores."
        )
    return Dataset(
        str(folder),
        "Those of the folder's owner.",
        samples,
        unpaired=tuple(labels.problems),
        how_split=f"{_how_split(list(placed_by.values()))} {_how_grouped(names, photos)}",
        how_labelled=_how_labelled(labels, classes, width),
        warnings=tuple(warnings),
    )


def _place(folder: Path, labels: Labels) -> dict[Pair, str]:
    """For each pair, the name of the list or the folder that gives its split, or ""."""
    placed_by, seen = {}, set()
    for pair in labels.pairs:
        drawing, listed = labels.drawn.get(pair.picture), labels.lists.get(pair.picture)
        names = (
            split_list(drawing) if drawing else "",
            split_folder(pair.picture.relative_to(folder)),
            listed.name if listed else "",
            split_folder(pair.mask.relative_to(folder)),
        )
        name = next(filter(split_named, names), "")
        # A link to a neighbouring folder shows the same pairs again.
        same = (pair.picture.parent.resolve(), pair.picture.name, split_named(name))
        if same not in seen:
            placed_by[pair] = name
            seen.add(same)
    return placed_by


def _what_is_crack(labels: Labels, crack_value: CrackValue) -> tuple[CrackValue, frozenset[str]]:
    """The value for the masks, and the classes for the shapes. A folder may hold both."""
    masks = [pair.mask for pair in labels.pairs if pair.picture not in labels.drawn]
    in_use = {shape.label for each in labels.drawn.values() for shape in each.shapes}
    is_for_masks = masks and crack_value != ANY and is_mask_value(crack_value)
    for_shapes = None if is_for_masks and str(crack_value) not in in_use else crack_value
    classes = choose_classes(for_shapes, in_use, labels.classes) if labels.drawn else frozenset()
    legend = read_legend(labels.files)
    if not masks or (labels.drawn and not legend and not is_mask_value(crack_value)):
        return None, classes
    in_voc = [mask for mask in masks if "/segmentationclass" in mask.as_posix().lower()]
    return mask_value(crack_value, legend, in_voc), classes


def _how_split(placed_by: list[str]) -> str:
    names = sorted(set(placed_by) - {""})
    if not names:
        return "Split by lot, about 7:1:2, since no folder or list is named train, val or test."
    parts = [f"Split by folder or list ({', '.join(names)})"]
    if "" in placed_by:
        parts.append(f"the other {placed_by.count('')} pictures join the training part")
    given = set(map(split_named, names))
    if "val" not in given and ("train" in given or "" in placed_by):
        drawn = (
            "about 12 % to validate"
            if "test" in given
            else "about 10 % to validate and 20 % to test"
        )
        parts.append(f"of the training photos, lots pick {drawn}")
    return "; ".join(parts) + "."


def _how_grouped(names: list[Path], photos: list[str]) -> str:
    photo, crops = Counter(photos).most_common(1)[0]
    if crops == 1:
        return "Each picture counts as a photo of its own; if some are crops of one, use --photo."
    return (
        f"The {len(names)} pictures count as crops of {len(set(photos))} photos, such as "
        f"{names[photos.index(photo)].name} of {photo}; --photo changes that."
    )


def _how_labelled(labels: Labels, classes: frozenset[str], line_width: int) -> str:
    if not labels.drawn:
        return ""
    formats = sorted({drawing.format for drawing in labels.drawn.values()})
    cracks = [drawing.shapes_of(classes) for drawing in labels.drawn.values()]
    parts = [f"The labels are {' and '.join(formats)}"]
    if classes:
        parts.append(f"the crack class is {' and '.join(map(repr, sorted(classes)))}")
    if any(shape.kind.startswith("line") for shapes in cracks for shape in shapes):
        parts.append(f"lines are drawn {line_width} pixels wide (--line-width)")
    if clean := cracks.count([]):
        parts.append(
            f"photos with no crack drawn count as crack-free ({clean} of {len(labels.pairs)})"
        )
    return "; ".join(parts) + "."
