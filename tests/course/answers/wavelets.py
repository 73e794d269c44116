import pywt
import torch
import torch.nn.functional as F

from cracklib.course.exercises.wavelets import fuse_branches, sliding_detail, undo_haar
from cracklib.ops import dwt2


def detail_from_variance(x):
    blocks = x.unfold(0, 2, 1).unfold(1, 2, 1)
    return 2 * blocks.std((2, 3), correction=0)


def cascade(images, level, shrink=2, join=lambda bands: torch.cat(bands, dim=1)):
    for _ in range(level):
        images, bands = dwt2(images)
        images = images / shrink
    return join(bands)


OTHER_WAYS = {
    "undo_haar": lambda low, *bands: pywt.idwt2((low.numpy(), [b.numpy() for b in bands]), "haar"),
    "sliding_detail": detail_from_variance,
    "fuse_branches": lambda s, h, fusion, psi: {
        "add": h + s,
        "multiply": h * s,
        "weighted": s.lerp(h, psi),
    }[fusion],
    "merged_details": cascade,
}
MISTAKES = {
    "undo_haar": {
        "twice too large": lambda *bands: 2 * undo_haar(*bands),
        "not by 4": lambda *bands: undo_haar(*bands) / 2,
        "swapped": lambda low, h, v, d: undo_haar(low, v, h, d),
        "the sign": lambda low, h, v, d: undo_haar(low, h, v, -d),
    },
    "sliding_detail": {
        "square root": lambda x: sliding_detail(x) ** 2,
        "low band": lambda x: (4 * F.avg_pool2d(x[None] ** 2, 2, stride=1)[0]).sqrt(),
        "shape": lambda x: torch.stack(dwt2(x)[1]).norm(dim=0),
    },
    "fuse_branches": {
        "gave it to": lambda s, h, fusion, psi: fuse_branches(h, s, fusion, psi),
        "1 − ψ": lambda s, h, fusion, psi: s + psi * h,
        '"add" is wrong': lambda s, h, fusion, psi: s.lerp(h, psi),
    },
    "merged_details": {
        "too far": lambda x, level: cascade(x, level + 1),
        "grown": lambda x, level: cascade(x, level, shrink=1),
        "colour by colour": lambda x, level: cascade(
            x, level, join=lambda bands: torch.stack(bands, dim=2).flatten(1, 2)
        ),
        "one tensor": lambda x, level: cascade(x, level, join=tuple),
    },
}
