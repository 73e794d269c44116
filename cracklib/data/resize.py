"""The resizing that the papers train and score with."""

import numpy as np

PAPER_SIZE = 512


def resize_picture(image: np.ndarray, size: int = PAPER_SIZE) -> np.ndarray:
    """uint8 (H, W) or (H, W, C) to size × size, as OpenCV's cubic does it.

    That is torch's bicubic without antialiasing. Pillow's has another kernel, and moves the scores.
    """
    import torch

    channels = torch.from_numpy(np.atleast_3d(image).astype(np.float32)).permute(2, 0, 1)
    resized = torch.nn.functional.interpolate(channels[None], (size, size), mode="bicubic")[0]
    pixels = resized.round().clamp(0, 255).byte().permute(1, 2, 0).contiguous().numpy()
    return pixels.reshape(size, size, *image.shape[2:])


def resize_mask(mask: np.ndarray, size: int = PAPER_SIZE) -> np.ndarray:
    """Resize a boolean mask like a black and white picture, then cut at 127."""
    return resize_picture(mask * np.uint8(255), size) > 127
