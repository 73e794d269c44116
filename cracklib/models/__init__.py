"""The networks, their typed configurations, and their checkpoints."""

from cracklib.models.checkpoints import DEFAULT_MODEL, load_model, save_model, shipped_models
from cracklib.models.export import export_onnx
from cracklib.models.folding import fold_norms
from cracklib.models.hfr_mamba import HFRMamba, HFRMambaConfig
from cracklib.models.mixercseg import MixerCSeg, MixerCSegConfig
from cracklib.models.own import OwnNetwork, unwrapped
from cracklib.models.registry import MODELS, build_model, import_model, model_config, register_model
from cracklib.models.segmenter import Segmenter, Usage
from cracklib.models.unet import UNet, UNetConfig
