import os
import sys

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

from tests.commands import finish, start
from texture_lightning.data.augmentation import Augmentation
from texture_lightning.data.loading import ViewSampler
from texture_lightning.datamodules import Folder
from texture_lightning.errors import InputError

TURN = {"class_path": "albumentations.Affine", "init_args": {"rotate": [10, 80], "p": 1.0}}


@pytest.fixture(scope="module")
def dataset(folder):
    source = Folder(root=folder, tile_size=64, augmentation=[TURN], find_overlaps=False)
    return source.dataset("train", augmented=True)


def test_a_view_depends_on_seed_tile_and_view_alone(dataset):
    first = dataset[0, 0].tiles
    assert not torch.equal(first, dataset[0, 1].tiles)
    assert torch.equal(first, dataset[0, 0].tiles)


def test_tiles_get_different_augmentations():
    augment, tile = Augmentation([TURN]), np.eye(32, dtype=np.uint8)[..., None] * 255
    assert len({augment(tile, seed).tobytes() for seed in range(10)}) == 10


def test_spawned_workers_and_ranks_make_the_same_views(dataset):
    def views(world_size, rank, **options):
        loader = DataLoader(
            dataset, sampler=ViewSampler(dataset, world_size, rank, 3, None), **options
        )
        return {int(batch.ids): batch.tiles.numpy().tobytes() for batch in loader}

    alone = views(1, 0)
    assert views(2, 0) | views(2, 1) == alone
    assert views(1, 0, num_workers=1, multiprocessing_context="spawn") == alone


@pytest.mark.parametrize(
    "transform",
    [TURN, {"class_path": "albumentations.OneOf", "init_args": {"transforms": [TURN], "p": 1.0}}],
)
def test_corners_are_never_filled_with_black(transform):
    assert Augmentation([transform])(np.full((32, 32, 1), 200, np.uint8), 0).min() == 200


def test_the_update_check_is_off():
    Augmentation([])
    assert os.environ["NO_ALBUMENTATIONS_UPDATE"] == "1"


def test_a_misspelt_argument_is_refused():
    with pytest.raises(InputError, match="rotat"):
        Augmentation([{"class_path": "albumentations.Affine", "init_args": {"rotat": 5}}])


@pytest.mark.parametrize(
    ("name", "arguments", "cause"),
    [
        ("ToFloat", {}, "into float32"),
        ("Resize", {"height": 64, "width": 64}, r"shaped \(64, 64, 1\)"),
        ("pytorch.ToTensorV2", {}, r"shaped \(1, 32, 32\)"),
        ("ISONoise", {"p": 1.0}, "needs colour"),
    ],
)
def test_a_transform_must_return_a_tile_like_the_one_it_got(name, arguments, cause):
    augment = Augmentation([{"class_path": f"albumentations.{name}", "init_args": arguments}])
    with pytest.raises(InputError, match=cause):
        augment(np.zeros((32, 32, 1), np.uint8), 0)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks safely")
def test_workers_do_not_run_the_users_script_again(folder, tmp_path):
    (script := tmp_path / "train.py").write_text(
        "from texture_lightning.datamodules import Folder\n"
        f"data = Folder(root={str(folder)!r}, tile_size=64, find_overlaps=False, num_workers=1)\n"
        "print('batches:', len(list(data.val_dataloader())))\n"
    )
    assert finish(start(program=(script,)))[0].count("batches: 1") == 1
