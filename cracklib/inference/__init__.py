"""Running a trained model on pictures."""

from cracklib.inference.batch import predict_files
from cracklib.inference.cracks import Crack, list_cracks
from cracklib.inference.inputs import Outcome
from cracklib.inference.measurements import Measurements, measure_cracks
from cracklib.inference.prediction import Prediction, predict
from cracklib.inference.tiling import evaluating, to_batch
from cracklib.runtime import default_device
