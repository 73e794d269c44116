"""Functions on tensors. Nothing here owns a weight."""

from cracklib.ops.causal_conv import causal_conv1d
from cracklib.ops.cross_scan import (
    DIRECTIONS,
    cross_merge,
    cross_scan,
    scan_orders,
    sum_directions,
    to_picture,
    to_sequences,
)
from cracklib.ops.memory import reuse_freed_memory
from cracklib.ops.orientation import bin_centres, orientation_histogram, sobel_angles
from cracklib.ops.scan import run_scan, selective_scan
from cracklib.ops.scan.backends import BACKENDS, backend_fault, choose_backend, use_backend
from cracklib.ops.scan.inputs import ScanInputs
from cracklib.ops.snake import snake_conv2d, snake_offsets
from cracklib.ops.threads import respect_cpu_limit
from cracklib.ops.wavelet import dwt2

__all__ = [
    "BACKENDS",
    "DIRECTIONS",
    "ScanInputs",
    "backend_fault",
    "bin_centres",
    "causal_conv1d",
    "choose_backend",
    "cross_merge",
    "cross_scan",
    "dwt2",
    "orientation_histogram",
    "run_scan",
    "scan_orders",
    "selective_scan",
    "snake_conv2d",
    "snake_offsets",
    "sobel_angles",
    "sum_directions",
    "to_picture",
    "to_sequences",
    "use_backend",
]

respect_cpu_limit()
reuse_freed_memory()
