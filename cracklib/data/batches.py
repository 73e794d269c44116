"""Training batches that depend on nothing but the seed and the step.

A resumed run therefore needs no saved loader, and several processes can each cut their own slice.
"""

from collections import Counter
from collections.abc import Sequence
from fractions import Fraction
from typing import TYPE_CHECKING

import numpy as np

from cracklib.data.augment import NO_AUGMENTATION, Augmentation
from cracklib.data.resize import resize_mask, resize_picture
from cracklib.data.samples import Sample
from cracklib.errors import CracklibError

if TYPE_CHECKING:
    from torch import Tensor


def even_photos(samples: Sequence[Sample]) -> list[Sample]:
    """Repeat the samples so that each source photo has about as many as the most cut one."""
    cuts = Counter(sample.photo for sample in samples)
    most = max(cuts.values())
    return [sample for sample in samples for _ in range(round(most / cuts[sample.photo]))]


class Batches:
    """Draws from each list of samples in proportion to its weight, in shuffled passes.

    `resize` first brings whole pictures to resize × resize; `crop` then cuts crop × crop.
    """

    def __init__(
        self,
        sources: Sequence[tuple[Sequence[Sample], float]],
        batch_size: int,
        crop: int | None = None,
        resize: int | None = None,
        augmentation: Augmentation = NO_AUGMENTATION,
        seed: int = 0,
        cache_bytes: int = 2**30,
    ) -> None:
        if not sources or not all(samples and weight > 0 for samples, weight in sources):
            raise CracklibError("Each source needs samples and a weight above 0.")
        for name, value in {"batch_size": batch_size, "crop": crop, "resize": resize}.items():
            if value is not None and value < 1:
                raise CracklibError(f"{name} must be at least 1, not {value}.")
        self.sources = [(samples, Fraction(weight)) for samples, weight in sources]
        self.batch_size, self.crop, self.resize = batch_size, crop, resize
        self.augmentation, self.seed = augmentation, seed % 2**64
        self._cache: dict[Sample, tuple[np.ndarray, np.ndarray]] = {}
        self._free_bytes = cache_bytes

    def batch(
        self, step: int, rank: int = 0, world: int = 1, crop: int | None = None
    ) -> tuple["Tensor", "Tensor"]:
        """Images (B, 3, S, S) in [0, 1] and masks (B, 1, S, S), for process `rank` of `world`.

        `crop` replaces the usual size for this one batch.
        """
        import torch

        crops = (self._crop_at(at, crop or self.crop) for at in self._positions(step, rank, world))
        images, masks = zip(*crops, strict=True)
        if len({mask.shape for mask in masks}) > 1:
            raise CracklibError(
                "The pictures differ in size, so training needs `crop` or `resize`."
            )
        return (
            torch.from_numpy(np.stack(images)).permute(0, 3, 1, 2),  # channels stay last in memory
            torch.from_numpy(np.stack(masks).astype(np.float32, order="C"))[:, None],
        )

    def sources_of(self, step: int, rank: int = 0, world: int = 1) -> list[int]:
        """For each crop of that batch, the number of the source that it comes from."""
        return [self._turn_at(position)[0] for position in self._positions(step, rank, world)]

    def sample_at(self, position: int) -> Sample:
        """The sample at `position` = step · batch_size + its place in the batch."""
        source, drawn = self._turn_at(position)
        samples = self.sources[source][0]
        epoch, place = divmod(drawn, len(samples))
        order = np.random.default_rng([self.seed, 0, source, epoch]).permutation(len(samples))
        return samples[order[place]]

    def _positions(self, step: int, rank: int, world: int) -> range:
        if self.batch_size % world:
            raise CracklibError(f"{world} processes cannot share a batch of {self.batch_size}.")
        share = self.batch_size // world
        first = step * self.batch_size + rank * share
        return range(first, first + share)

    def _turn_at(self, position: int) -> tuple[int, int]:
        """The source whose turn it is, and how many samples it has given before."""
        weight_left = sum(weight for _, weight in self.sources)
        for source, (_, weight) in enumerate(self.sources):
            # A source takes evenly spaced positions, and passes the others on to the next.
            drawn = position * weight // weight_left
            if (position + 1) * weight // weight_left > drawn:
                return source, drawn
            position, weight_left = position - drawn, weight_left - weight
        raise AssertionError("the last source takes every position left")

    def _crop_at(self, position: int, crop: int | None) -> tuple[np.ndarray, np.ndarray]:
        rng = np.random.default_rng([self.seed, 1, position])
        return self.augmentation.apply(*self._load(self.sample_at(position)), crop, rng)

    def _load(self, sample: Sample) -> tuple[np.ndarray, np.ndarray]:
        if sample in self._cache:
            return self._cache[sample]
        image, mask = sample.load()
        if self.resize:
            image, mask = resize_picture(image, self.resize), resize_mask(mask, self.resize)
        # Nothing is evicted: in shuffled passes, a picture just used is not needed again soon.
        size = image.nbytes + mask.nbytes
        if size <= self._free_bytes:
            self._cache[sample] = image, mask
            self._free_bytes -= size
        return image, mask
