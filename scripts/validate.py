"""Score models kind by kind, on one list cut by source photo from every set's training part.

python -m scripts.validate mixercseg-fast runs/candidate [--worst FOLDER]

One set's clean photos hide too much: no wide crack, no joint, and always the same light. With
`--split test` the same kinds are made of the test lists; choose nothing by those.
"""

import argparse
import io
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import mean

import numpy as np
from PIL import Image, ImageEnhance, ImageFilter

from cracklib import load_model, predict, runtime
from cracklib.data import Sample, load_dataset
from cracklib.data.effects import add_crack, lay_joints
from cracklib.data.strokes import Course
from cracklib.data.surfaces import clouds, ramp
from cracklib.markdown import table
from cracklib.metrics import strict_scores
from cracklib.metrics.strict import f_score, tolerant_hits
from cracklib.models import Segmenter
from cracklib.viz.pictures import paint_outcomes

Pair = tuple[np.ndarray, np.ndarray]
SURFACES = {
    "road": ("gaps384", "cracktree200"),
    "masonry": ("masonry",),
    "tiles": ("ceramic",),
    "shade": ("shadowcrack",),
    "drone": ("uav75",),
    "plaster": ("rissbilder",),
}
WALLS = ("walls", "more-walls")


def _compressed(photo: Image.Image) -> Image.Image:
    file = io.BytesIO()
    photo.save(file, "JPEG", quality=12)
    return Image.open(file)


def _sharpened(photo: Image.Image) -> Image.Image:
    return ImageEnhance.Contrast(photo.filter(ImageFilter.UnsharpMask(4, 150, 0))).enhance(1.5)


def _shaded(photo: Image.Image) -> Image.Image:
    pixels = np.asarray(photo)
    rng = np.random.default_rng(pixels[0, :8].ravel())  # each photo has its own shadow
    light = 1 - 0.55 * ramp(clouds(rng, (photo.height, photo.width), 120), 0.3, 0.15)
    return Image.fromarray((pixels * light[..., None]).astype(np.uint8))


POOR_LIGHT: list[Callable[[Image.Image], Image.Image]] = [
    lambda photo: photo.filter(ImageFilter.GaussianBlur(2)),
    lambda photo: photo.point(lambda value: 0.4 * value),
    lambda photo: photo.point(lambda value: 0.4 * value + 130),
    lambda photo: photo.convert("RGB", (1.2, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0.7, 0)),
    _compressed,
    _sharpened,
    _shaded,
]


def _halved(image: np.ndarray, mask: np.ndarray) -> Pair:
    small_mask = np.asarray(Image.fromarray(mask * np.uint8(255)).reduce(2)) > 127
    return np.asarray(Image.fromarray(image).reduce(2)), small_mask


def _close_up(image: np.ndarray, mask: np.ndarray) -> Pair:
    """The ninth of the picture that holds most crack, enlarged three times."""
    height, width = (side // 3 for side in mask.shape)
    ninths = [
        np.s_[row * height : (row + 1) * height, column * width : (column + 1) * width]
        for row, column in np.ndindex(3, 3)
    ]
    ninth = max(ninths, key=lambda each: mask[each].sum())
    photo, label = (
        np.asarray(Image.fromarray(each[ninth]).resize((3 * width, 3 * height)))
        for each in (image, mask * np.uint8(255))
    )
    return photo, label > 127


def _eight_bit(pixels: np.ndarray) -> np.ndarray:
    return np.rint(255 * pixels).astype(np.uint8)


def _drawn(walls: list[Pair], *cracks: tuple[float, Course]) -> list[Pair]:
    """Cracks drawn on sound walls. Only the last one's pixels are labelled, for its recall."""
    pairs = []
    for seed, (image, empty) in enumerate(walls):
        pixels, rng = image / 255, np.random.default_rng(seed)
        for width, course in cracks:
            pixels, mask = add_crack(pixels, empty, rng, width, course)
        pairs.append((_eight_bit(pixels), mask))
    return pairs


def _samples(split: str, *names: str) -> list[Sample]:
    return [sample for name in names for sample in load_dataset(name).split(split)]


def kinds(split: str) -> Iterator[tuple[str, str, list[Pair]]]:
    """Each kind's name, the score that it is judged by, and its pictures."""

    def pairs(*names: str) -> list[Pair]:
        return [sample.load() for sample in _samples(split, *names)]

    deepcrack, walls = pairs("deepcrack"), pairs(*WALLS)
    yield "DeepCrack", "f1", deepcrack
    some = deepcrack[:: len(deepcrack) // 36]
    yield "DeepCrack, centre lines", "cldice", some  # a dotted mask has a good F1 at 2 pixels
    yield "DeepCrack, half size", "f1", [_halved(*pair) for pair in some]
    yield "DeepCrack, close up", "f1", [_close_up(*pair) for pair in some]
    changed = [
        (np.asarray(POOR_LIGHT[number % len(POOR_LIGHT)](Image.fromarray(image))), mask)
        for number, (image, mask) in enumerate(some)
    ]
    yield "DeepCrack, poor light", "f1", changed
    for surface, names in SURFACES.items():
        yield surface, "f1_tolerant", pairs(*names)
    yield "CrackMap", "f1_tolerant", pairs("crackmap")  # the set that the default never trains on
    # Validation's few walls are plain, and drawn cracks are missed on walls with seams.
    more = _samples("train", *WALLS)[::3] if split == "val" else []
    grounds, wide = walls + [sample.load() for sample in more], (40, "wandering")
    yield "drawn, wide", "recall", _drawn(walls, wide)
    yield "drawn, hairline beside it", "recall", _drawn(grounds, wide, (2, "wandering"))
    yield "drawn, stairs", "recall", _drawn(grounds, (5, "stairs"))
    yield "drawn, straight", "recall", _drawn(grounds, (5, "straight"))
    yield "sound walls", "marked", walls
    jointed = [
        (_eight_bit(lay_joints(image / 255, mask, np.random.default_rng(seed))), mask)
        for seed, (image, mask) in enumerate(walls)
    ]
    yield "drawn joints", "marked", jointed


def validate(model: Segmenter, split: str = "val", worst: Path | None = None) -> dict[str, float]:
    """The score of each kind. `worst` gets a sheet of each kind's twenty worst pictures."""
    results, resamples, rng = {}, [], np.random.default_rng(0)
    for kind, measure, pairs in kinds(split):
        predicted = [(predict(model, image).probability, mask) for image, mask in pairs]
        found = [probability > model.usage.threshold for probability, _ in predicted]
        if kind in SURFACES:
            hits = [tolerant_hits(each, mask) for each, (_, mask) in zip(found, pairs, strict=True)]
            photos = [sample.photo for sample in _samples(split, *SURFACES[kind])]
            results[kind] = f_score(*np.sum(hits, axis=0))
            resamples.append(resampled_f1(np.array(hits), photos, rng))
        else:
            of_shape = measure in ("f1_tolerant", "cldice")
            scores = strict_scores(predicted, model.usage.threshold, shape_scores=of_shape)
            results[kind] = 1 - scores["accuracy"] if measure == "marked" else scores[measure]
        if worst:
            _worst_sheet(pairs, found).save(worst / f"{kind}.jpg")
    low, high = np.percentile(np.mean(resamples, axis=0), [2.5, 97.5])
    return results | {
        "six surfaces": mean(results[surface] for surface in SURFACES),
        "six surfaces, margin": float(high - low) / 2,
    }


def resampled_f1(hits: np.ndarray, photos: list[str], rng: np.random.Generator) -> list[float]:
    """The F1 of other lists as long as this one. The crops of one photo are drawn together."""
    by_photo = np.array([hits[np.equal(photos, photo)].sum(0) for photo in sorted(set(photos))])
    return [f_score(*rng.choice(by_photo, len(by_photo)).sum(0)) for _ in range(2000)]


def _worst_sheet(pairs: list[Pair], found: list[np.ndarray], side: int = 240) -> Image.Image:
    ranked = sorted(zip(pairs, found, strict=True), key=lambda x: -np.mean(x[0][1] != x[1]))
    sheet = Image.new("RGB", (8 * side, 5 * side))
    for place, ((image, mask), marked) in enumerate(ranked[:20]):
        both = Image.fromarray(np.hstack([image, _eight_bit(paint_outcomes(image, marked, mask))]))
        sheet.paste(both.resize((2 * side, side)), (place % 4 * 2 * side, place // 4 * side))
    return sheet


def kinds_table(scores: dict[str, dict[str, float]]) -> str:
    def cell(kind: str, value: float) -> str:
        return f"{value:.2%}" if kind in ("sound walls", "drawn joints") else f"{value:.3f}"

    names = next(iter(scores.values()))
    rows = [[kind, *(cell(kind, each[kind]) for each in scores.values())] for kind in names]
    return table(["Kind", *scores], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", help="shipped names or run folders")
    parser.add_argument("--split", default="val", choices=("val", "test"))
    parser.add_argument("--worst", type=Path, help="a folder for the last model's worst pictures")
    options = parser.parse_args()
    runtime.tune_process()
    if options.worst:
        options.worst.mkdir(parents=True, exist_ok=True)
    models = {name: load_model(name).to(runtime.default_device()) for name in options.models}
    print(kinds_table({n: validate(m, options.split, options.worst) for n, m in models.items()}))
