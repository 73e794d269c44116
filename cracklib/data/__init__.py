"""Photos and masks: reading them, named datasets, generated cracks and training batches."""

from cracklib.data.augment import NO_AUGMENTATION, Augmentation
from cracklib.data.batches import Batches, even_photos
from cracklib.data.check import (
    Report,
    check_dataset,
    contact_sheet,
    verify_for_scoring,
    verify_for_training,
)
from cracklib.data.datasets import (
    DATASET_NAMES,
    available,
    describe_datasets,
    load_dataset,
)
from cracklib.data.decoding import MAX_PIXELS
from cracklib.data.download import fetch
from cracklib.data.drawings.labelme import write_labelme
from cracklib.data.generated import generate_crack
from cracklib.data.masks import CrackValue, read_mask
from cracklib.data.pictures import (
    Photo,
    PictureSource,
    fingerprint,
    list_pictures,
    read_photo,
    read_picture,
)
from cracklib.data.resize import PAPER_SIZE, resize_mask, resize_picture
from cracklib.data.resplitting import resplit
from cracklib.data.samples import Dataset, FileSample, GeneratedSample, Sample
