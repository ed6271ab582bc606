from tests.data.datasets.test_folder import touch
from texture_lightning.checkpoint.format_1 import folder_options
from texture_lightning.datamodules import Folder


def listed(stored, classes):
    return Folder(**folder_options(stored, classes)).list_micrographs()


def test_a_format_1_run_reads_its_folders_as_it_did(tmp_path):
    touch(tmp_path, *(f"{a}/{b}/1.png" for a in ("training", "testing") for b in ("5x", "50x")))
    manifest = listed({"root": tmp_path}, ["testing", "training"])
    assert set(manifest["target"]) == {"testing", "training"}
    assert set(manifest["specimen"]) == {"5x", "50x"}


def test_a_format_1_run_reads_its_table_as_it_did(tmp_path):
    touch(tmp_path, *(f"{number}.png" for number in range(4)))
    rows = [f"{n},{label},{n},s{n // 2},0.1" for n, label in enumerate(["1", "2", "n/a", "перлит"])]
    text = "\n".join(["path,label,sample_id,Sample label,um_per_px", *rows])
    (tmp_path / "t.csv").write_bytes(text.encode("cp1251"))
    classes = ["1", "2", "n/a", "ïåðëèò"]
    manifest = listed({"table": tmp_path / "t.csv"}, classes)
    assert (manifest["target"].tolist(), manifest["specimen"].tolist()) == (classes, [*"0123"])
    assert manifest["pixel_size"].isna().all()
