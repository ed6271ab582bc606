from dataclasses import replace

import cv2
import numpy as np
import pandas as pd
import pytest
import tifffile
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold, cross_val_predict

from tests.data.scenes import outside_circle, texture, with_scale_box
from texture_lightning.data.image_set import ImageSet
from texture_lightning.data.manifest import array_manifest, make_manifest
from texture_lightning.data.preparation import Preparation
from texture_lightning.descriptors import by_name
from texture_lightning.errors import InputError

SHAPE = (120, 160)
SCENES = [texture(seed, *SHAPE) for seed in range(60)]
LABELS = np.random.default_rng(0).permutation(60) % 2
CHANCE = 0.69  # 0.5 and two and a half standard errors
ROUND = outside_circle(SHAPE, 58)


def listed(arrays, masks=None):
    return array_manifest(arrays).assign(exclude=pd.Series(masks, dtype=object))


def on_one_class(change):
    return [change(scene) if label else scene for scene, label in zip(SCENES, LABELS, strict=True)]


def with_logo(scene):
    """Half-transparent and in the middle, so that only the set can reveal it."""
    logo = cv2.putText(np.zeros_like(scene), "LAB", (50, 70), 0, 0.8, 1, 2)
    return scene + logo * ((255 - scene) // 2)


def area_under_roc(images):
    """Score held-out micrographs by their tiles' mean probability, as the methods do."""
    tiles = np.stack([images.tile(tile)[..., 0] for tile in images.ids])
    features = np.hstack([by_name(name).fit_transform(tiles) for name in ("grey", "wavelet")])
    owners, forest = images.table["micrograph"], ExtraTreesClassifier(20, random_state=0)
    votes = cross_val_predict(
        forest, features, LABELS[owners], groups=owners, cv=GroupKFold(3), method="predict_proba"
    )
    return roc_auc_score(LABELS, pd.Series(votes[:, 1]).groupby(owners).mean())


def test_a_box_on_one_class_gives_the_label_away_only_if_marks_are_kept():
    listing = listed(on_one_class(with_scale_box))
    assert area_under_roc(ImageSet.for_training(listing, Preparation(marks=False), 120)) > 0.9
    images = ImageSet.for_training(listing, Preparation(), 120)
    unmarked = ImageSet.read(listed(SCENES), images.preparation)
    assert all(np.array_equal(images.tile(n), unmarked.tile(n)) for n in unmarked.ids)
    assert area_under_roc(images) < CHANCE


@pytest.mark.parametrize("by_mask", [False, True])
def test_a_surround_or_mask_on_one_class_gives_nothing_away(by_mask):
    masks = [ROUND if label and by_mask else None for label in LABELS]
    listing = listed(on_one_class(lambda scene: scene * ~ROUND), masks)
    assert area_under_roc(ImageSet.for_training(listing, Preparation(), 48)) < CHANCE


def test_what_a_set_shares_is_left_out_of_later_images_whatever_their_batch():
    marked = on_one_class(with_logo)
    preparation = ImageSet.for_training(listed(marked), Preparation(), 48).preparation
    valid = ImageSet.read(listed(SCENES[:1]), preparation).valid(0)
    assert not valid[with_logo(SCENES[0]) != SCENES[0]].any()
    assert valid.mean() > 0.75
    assert ImageSet.read(listed(marked), replace(preparation, shared_marks=())).valid(0).all()
    assert ImageSet.for_training(listed(SCENES), Preparation(), 48).preparation.shared_marks == ()


@pytest.mark.parametrize("seed", range(8))
def test_changing_ignored_pixels_changes_nothing(seed):
    random = np.random.default_rng(seed)
    masks = [cv2.resize(texture(seed + n, 12, 16), SHAPE[::-1]) > 150 for n in range(3)]
    scenes = [np.dstack([scene] * 3) for scene in (SCENES[0], np.roll(SCENES[0], 9, 1), SCENES[1])]
    if seed % 2:
        scenes = [scene.astype(np.uint16) * 13 for scene in scenes]
    wanted = Preparation(
        resample_to=(None, 1.3)[seed // 4],
        colour=True,
        tiling=("cover", "grid", "centre")[seed % 3],
        equalize=seed == 3,
    )

    def results(paint):
        arrays = [np.where(m[..., None], paint(s), s) for s, m in zip(scenes, masks, strict=True)]
        size = None if seed == 2 else 40
        images = ImageSet.for_training(listed(arrays, masks), wanted, size, 1).with_fields(True)
        facts = images.manifest.drop(columns=["array", "exclude"]).to_dict()
        return facts, images.table.to_dict(), [images.tile(n).tobytes() for n in images.ids]

    noise = results(lambda s: random.integers(0, np.iinfo(s.dtype).max, s.shape, s.dtype))
    assert results(lambda scene: scene) == results(np.zeros_like) == noise


def test_the_fill_has_no_edge_and_no_flat_patch():
    scene = texture(0)
    mask = outside_circle(scene.shape, 100)
    images = ImageSet.read(listed([scene * ~mask], [mask]), Preparation(tile_size=None))
    tile = images.tile(0)[..., 0]
    assert images.table["valid"][0] == pytest.approx(1 - mask.mean())
    assert np.array_equal(tile[~mask], scene[~mask])
    ours, natural = (
        cv2.morphologyEx(x, cv2.MORPH_GRADIENT, np.ones((3, 3))) for x in (tile, scene)
    )
    assert ours.max() <= 1.2 * natural.max()
    assert ours[mask].mean() == pytest.approx(natural.mean(), rel=0.15)


def test_an_image_with_nothing_left_fails_with_its_cause():
    listing = listed([SCENES[0], np.zeros(SHAPE, np.uint8), SCENES[1]], [None, None, ROUND | True])
    blank, covered = ImageSet.read(listing, Preparation(), keep_going=True).failed["error"]
    assert "it is blank" in blank
    assert "its mask covers" in covered
    with pytest.raises(InputError, match="array 1"):
        ImageSet.read(listing, Preparation())


def test_a_blank_page_of_a_stack_is_passed_over(tmp_path):
    tifffile.imwrite(tmp_path / "stack.tif", np.stack([SCENES[0], 0 * SCENES[0]]))
    images = ImageSet.for_training(
        make_manifest([tmp_path / "stack.tif"], tmp_path, ""), Preparation(), 48
    )
    assert list(images.manifest["page"]) == [1]


def test_a_lost_cache_gives_the_same_tiles(tmp_path, monkeypatch):
    monkeypatch.setenv("TEXTURE_LIGHTNING_CACHE", str(tmp_path))
    images = ImageSet.read(listed([with_scale_box(SCENES[0])]), Preparation(tile_size=100))
    before = np.array(images.tiles_of(0))
    for file in tmp_path.rglob("*.npy"):
        file.unlink()
    assert np.array_equal(images.with_manifest(images.manifest).tiles_of(0), before)
