"""Every shipped config, through the real command line, on tiny generated data."""

from pathlib import Path

import pytest
import yaml

from tests.commands import SMALL_MODEL, run, score, table
from tests.generated import write_folder, write_uhcsdb
from texture_lightning import TextureModule

CONFIGS = Path(__file__).parents[2] / "configs"
# That of masks runs with the other tests of masks.
FIT_CONFIGS = sorted(set(CONFIGS.glob("*.yaml")) - {CONFIGS / "masks.yaml"})


@pytest.fixture(scope="module")
def tiny_data(tmp_path_factory, folder):
    """Options that shrink each data set."""
    root = tmp_path_factory.mktemp("tiny")
    titanium = write_folder(root / "titanium", specimens=0, images=6, size=(160, 160))
    options = {
        "Voronoi": ["--data.images_per_class", 8, "--data.size", 64],
        "UHCSDB": ["--data.root", write_uhcsdb(root / "uhcsdb"), "--data.tile_size", 56],
        "Ti6Al4V": ["--data.root", titanium],
        "Folder": ["--data.root", folder],
    }

    def for_config(config):
        name = config.get("data", {}).get("class_path", "Folder").rpartition(".")[2]
        return [*options[name], "--data.find_overlaps", "false"]

    return for_config


@pytest.mark.parametrize("path", FIT_CONFIGS, ids=lambda path: path.stem)
def test_a_fit_config_trains_and_tests(path, tiny_data, tmp_path):
    options = [*tiny_data(yaml.safe_load(path.read_text())), *SMALL_MODEL, "--baselines.trees", 5]
    options += ["--trainer.max_epochs", 1, "--trainer.default_root_dir", tmp_path / "runs"]
    options += [
        "--trainer.accelerator",
        "cpu",
        "--trainer.devices",
        1,
        "--trainer.strategy",
        "auto",
    ]
    assert run("fit", "--config", path.stem, *options) == 0
    (folder,) = (tmp_path / "runs").iterdir()
    tested = score(folder / "best.ckpt", tmp_path / "out")
    methods = {"network", "majority", "grey", "glcm", "lbp", "textons", "signature", "frozen"}
    for results, part in ((table(folder, "results"), "val"), (table(tested, "results"), "test")):
        assert set(results["method"]) >= methods
        assert set(results["split"]) == {part}
    held = table(folder, "split").query("split == 'test'")
    assert set(table(tested, "predictions")["path"]) == set(held["path"])


@pytest.mark.parametrize("path", sorted(CONFIGS.glob("paper/*.yaml")), ids=lambda path: path.stem)
def test_a_paper_config_compares_all_its_rows(path, tiny_data, tmp_path):
    config = yaml.safe_load(path.read_text())
    small = {"backbone": "test_resnet", "weights": "random"}
    for name, method in config["methods"].items():
        descriptor = method.get("descriptor")
        if descriptor is None:
            TextureModule(**method.get("model", {}))  # the real backbone's name is known
            method["model"] = method.get("model", {}) | small
        elif name.endswith("frozen"):
            TextureModule(**descriptor["init_args"])
            descriptor["init_args"] = small
        else:
            method["trees"] = 40
        method |= {"levels": ["tile"]} | ({"repeats": 1} if "protocol" in method else {})
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(config))
    options = "--folds", 2, "--robustness", 0, "--trainer.max_epochs", 1, "--out", tmp_path / "out"
    assert run("compare", "--config", tmp_path / "config.yaml", *tiny_data(config), *options) == 0
    accuracy = table(tmp_path / "out", "results").query("metric == 'accuracy'")
    assert list(accuracy["method"]) == sorted(config["methods"])
    # Each row is scored on its own predictions, and the generated classes are easy to tell apart.
    rows = table(tmp_path / "out", "predictions")
    right = (rows["target"] == rows["prediction"]).groupby([rows["method"], rows["repeat"]]).mean()
    expected = right.groupby("method").mean()
    assert list(accuracy["value"]) == pytest.approx(list(expected[accuracy["method"]]))
    if "Voronoi" not in config["data"]["class_path"]:
        assert expected["recommended"] >= 0.85 > expected["grey"]
