"""Running a trained model on pictures."""

from cracklib.inference.batch import predict_files
from cracklib.inference.devices import default_device, gains_from_bfloat16
from cracklib.inference.measurements import Measurements, measure_cracks
from cracklib.inference.prediction import Prediction, predict
from cracklib.inference.tiling import evaluating, picture_logits, to_batch

__all__ = [
    "Measurements",
    "Prediction",
    "default_device",
    "evaluating",
    "gains_from_bfloat16",
    "measure_cracks",
    "picture_logits",
    "predict",
    "predict_files",
    "to_batch",
]
