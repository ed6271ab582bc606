import numpy as np

from texture_lightning.datamodules import Folder
from texture_lightning.descriptors import Textons
from texture_lightning.descriptors.extraction import descriptor_extractor, extract, fitted_on
from texture_lightning.methods.map_memo import MapMemo


def test_another_image_set_filters_only_the_tiles_that_differ(folder, monkeypatch):
    images = Folder(root=folder, tile_size=64, find_overlaps=False).tiles()[0]
    textons, memo = fitted_on(Textons(), images, images.ids, seed=0), MapMemo()
    memo.features(textons, images, images.ids)

    filtered, maps = [], Textons.maps
    monkeypatch.setattr(Textons, "maps", lambda *given: filtered.append(given) or maps(*given))
    other = images.with_manifest(images.manifest.iloc[[3, 0, 0]].assign(change=["", "", "blur"]))
    features = memo.features(textons, other, other.ids)
    assert len(filtered) == other.count(2)
    expected = extract(other, descriptor_extractor(textons), other.ids)
    np.testing.assert_allclose(features, expected, atol=0.01)
