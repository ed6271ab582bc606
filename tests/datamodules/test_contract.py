import numpy as np
import pytest
import torch
from PIL import Image

from tests.generated import write_folder, write_uhcsdb
from texture_lightning.data.io import survey
from texture_lightning.datamodules import UHCSDB, Folder, Ti6Al4V, Voronoi

MAKERS = {
    "folder": lambda root: Folder(root=write_folder(root)),
    "ti6al4v": lambda root: Ti6Al4V(root=write_folder(root, specimens=0, images=5, size=(90, 170))),
    "annealing": lambda root: UHCSDB(root=write_uhcsdb(root), find_overlaps=False),
    "time": lambda root: UHCSDB(
        root=write_uhcsdb(root), task="annealing_time", find_overlaps=False
    ),
    "voronoi1": lambda root: Voronoi(root=root, images_per_class=5, size=64),
    "voronoi2": lambda root: Voronoi(root=root, case=2, images_per_class=5, size=64),
}


@pytest.mark.parametrize("name", MAKERS)
def test_every_datamodule_serves_disjoint_parts_from_one_decoding(name, tmp_path, monkeypatch):
    source = MAKERS[name](tmp_path)
    data = source.data
    monkeypatch.setattr(survey, "to_micrograph", pytest.fail)
    side, micrographs = data.images.preparation.tile_size, []
    for loader in (source.train_dataloader(), source.val_dataloader(), source.test_dataloader()):
        batches = list(loader)
        for batch in batches:
            assert (batch.tiles.dtype, batch.tiles.shape[1:]) == (torch.uint8, (side, side, 1))
            assert np.array_equal(batch.targets, data.targets[batch.ids.numpy()])
        ids = torch.cat([batch.ids for batch in batches]).numpy()
        micrographs.append(set(data.images.table["micrograph"][ids]))
    assert sum(map(len, micrographs)) == len(set.union(*micrographs)) == len(data.images.manifest)
    again = type(source)(**source.as_component()["init_args"] | {"root": source.root})
    assert np.array_equal(again.data.split.parts, data.split.parts)


@pytest.mark.parametrize("seed", range(4))
def test_a_copy_stays_with_its_original(tmp_path, seed):
    write_folder(tmp_path, specimens=0, images=5, size=(160, 160))
    for file in list(tmp_path.rglob("*.png")):
        Image.open(file).save(file.with_suffix(".jpg"), quality=95)
    data = Folder(root=tmp_path, seed=seed).data
    stems = data.images.table["path"].str[:-4]
    assert (
        data.images.table.assign(part=data.split.parts).groupby(stems)["part"].nunique().max() == 1
    )


@pytest.mark.parametrize(("tinted", "channels"), [(1, 1), (11, 3)])
def test_networks_keep_colour_if_most_images_have_it(tmp_path, tinted, channels):
    for file in list(write_folder(tmp_path).rglob("*.png"))[:tinted]:
        Image.fromarray(np.array(Image.open(file).convert("RGB")) // np.uint8([1, 2, 3])).save(file)
    assert Folder(root=tmp_path).data.images.tile(0).shape[2] == channels


def test_no_pixel_of_the_data_bar_reaches_a_tile(tmp_path):
    def tiles():
        source = UHCSDB(root=tmp_path, tiling="grid", tile_size=260, find_overlaps=False)
        return np.stack(source.data.images.tiles_of(0))

    write_uhcsdb(tmp_path)
    before = tiles()
    for file in (tmp_path / "micrographs").iterdir():
        pixels = np.array(Image.open(file).convert("L"))
        pixels[484:] = 77
        Image.fromarray(pixels).save(file)
    assert np.array_equal(tiles(), before)


def test_the_real_annealing_task_matches_the_paper(real_data):
    images, task = UHCSDB(root=real_data / "uhcsdb", find_overlaps=False).tiles()
    assert (len(images.manifest), len(images.table), task.n_outputs) == (165, 660, 4)
    assert images.manifest["specimen"].nunique() == 10
