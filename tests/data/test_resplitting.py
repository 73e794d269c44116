import pytest

from cracklib import CracklibError
from cracklib.data import Dataset, GeneratedSample, resplit


def dataset(photo_of, count=120):
    crops = [GeneratedSample(f"crop-{n}", str(photo_of(n)), n) for n in range(count)]
    train, val = 7 * count // 10, 8 * count // 10
    lists = {"train": crops[:train], "val": crops[train:val], "test": crops[val:]}
    return Dataset("crops", "", lists)


BY_PHOTO, BY_CROP = dataset(lambda n: n // 6), dataset(lambda n: n % 20)


def shares_photos(data):
    trained, tested = ({sample.photo for sample in data.split(name)} for name in ("train", "test"))
    return bool(trained & tested)


@pytest.mark.parametrize("whole", [BY_PHOTO, BY_CROP])
def test_five_seeds_hold_every_picture_out_once_and_never_train_on_the_test_list(whole):
    test, folds = set(whole.split("test")), []
    for seed in range(10):
        data = resplit(whole, "fold", seed)
        assert len(data) == len(whole) and set(data.split("all")) == set(whole.split("all"))
        assert test < set(data.split("test")) and data.split("val")
        folds.append(frozenset(data.split("test")) - test)
    assert len(set(folds)) == 10
    for five in (folds[:5], folds[5:]):
        assert sum(map(len, five)) == len(frozenset().union(*five)) == len(whole) - len(test)


def test_a_fold_parts_a_photos_crops_only_if_the_datasets_own_lists_do():
    assert not any(shares_photos(resplit(BY_PHOTO, "fold", seed)) for seed in range(5))
    fold = set(resplit(BY_CROP, "fold", 0).split("test")) - set(BY_CROP.split("test"))
    assert len({sample.photo for sample in fold}) > 8  # whole photos would be four


def test_folds_need_five_photos():
    with pytest.raises(CracklibError, match=r"crops has 4\. Set resplit=None"):
        resplit(dataset(lambda n: n // 24), "fold", 0)


def test_the_two_splits_share_a_test_list_and_only_one_leaks():
    whole = dataset(lambda n: n // 6, count=600)
    by_photo, by_crop = (resplit(whole, by, seed=0) for by in ("photo", "crop"))
    assert by_photo.split("test") == by_crop.split("test")
    assert by_photo.split("test") != resplit(whole, "photo", seed=1).split("test")
    for data, leaks in ((by_photo, False), (by_crop, True)):
        assert len(set(data.split("all"))) == len(data)
        assert len(data.split("train")) == pytest.approx(330, rel=0.15)
        assert shares_photos(data) == leaks
