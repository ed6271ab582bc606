import shutil

import numpy as np
import pandas as pd
import pytest

import texture_lightning as tl
from tests.commands import SMALL, table
from tests.generated import texture, write_folder
from texture_lightning.data.task import Task
from texture_lightning.datamodules import Folder
from texture_lightning.networks.encoder import Encoder

SIZE = (128, 128)


def fit(data, runs, model=SMALL, **options):
    data = {"root": data, "tile_size": 64, "find_overlaps": False} | options
    return tl.fit(data, model, {"default_root_dir": runs, "logger": False})


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """`all` has a good and another class, and `good` has the good one alone."""
    root = tmp_path_factory.mktemp("reference")
    write_folder(root / "all", classes=2, specimens=10, images=3, size=SIZE)
    shutil.copytree(root / "all" / "class0", root / "good" / "class0")
    return root


@pytest.fixture(scope="module")
def run(data):
    return fit(data / "good", data / "runs")


def shares(results):
    return {
        (row["metric"], row["class"]): row["value"]
        for _, row in results.astype(object).fillna("").iterrows()
    }


def test_one_class_is_scored_by_false_alarms_on_held_out_specimens(run):
    tested = tl.test(run.checkpoint)
    assert list(shares(tested.results)) == [("false_alarms", "")]
    assert set(tested.results["held_out"]) == set(run.results["held_out"]) == {"specimen"}
    assert set(tested.predictions["specimen"]).isdisjoint(run.predictions["specimen"])


def test_other_classes_beside_the_training_data_are_caught(run, data):
    tested = tl.test(run.checkpoint, data / "all")
    assert shares(tested.results)["caught", "class1"] == 1
    assert tested.predictions["target"].value_counts().to_dict() == {"class1": 30, "class0": 6}
    rows = tested.predictions
    predicted = tl.Predictor(run.checkpoint).predict([data / "all" / path for path in rows["path"]])
    assert list(predicted) == ["path", "novelty", "unfamiliar", "error"]
    np.testing.assert_allclose(predicted["novelty"], rows["novelty"], rtol=1e-3)


def test_a_new_test_set_may_hold_other_classes(run, tmp_path):
    new = write_folder(tmp_path / "new", specimens=2, size=SIZE, seed=1)
    found = shares(tl.test(run.checkpoint, new).results)
    assert found["caught", "class1"] == 1
    assert found["false_alarms", ""] <= 0.5


def test_the_network_runs_once_for_each_tile(run, monkeypatch):
    predictor, counts, prefix = tl.Predictor(run.checkpoint), [], Encoder.prefix
    monkeypatch.setattr(
        Encoder, "prefix", lambda *both: counts.append(len(both[1])) or prefix(*both)
    )
    predictor.predict(texture(0, (64, 64), np.random.default_rng(5)))
    assert counts == [1]


def test_a_descriptor_makes_a_reference_too(data, tmp_path):
    run = fit(data / "good", tmp_path, {"descriptor": "lbp", "false_alarms": 0.2})
    assert shares(tl.test(run.checkpoint, data / "all").results)["caught", "class1"] == 1


def test_images_without_labels_are_the_good_ones(data, tmp_path):
    run = fit(data / "all" / "class0", tmp_path, layout="specimen")
    tested = tl.test(run.checkpoint, {"root": data / "all", "layout": "auto"})
    assert list(shares(tested.results)) == [("false_alarms", ""), ("caught", "class1")]


@pytest.mark.parametrize(
    ("columns", "target"),
    [(["path", "specimen", "Pixel size (um)"], None), (["path", "hv"], "none")],
)
def test_a_table_may_have_no_target(data, tmp_path, columns, target):
    rows = pd.DataFrame(dict.fromkeys(columns, 1) | {"path": sorted(data.glob("good/*/*/*.png"))})
    rows.to_csv(tmp_path / "good.csv", index=False)
    listed = Folder(table=tmp_path / "good.csv", target=target).list_micrographs()
    assert Task.of(listed, "auto", "").reference


def test_what_needs_two_classes_is_refused(run, data, tmp_path):
    with pytest.raises(tl.InputError, match="nothing to train"):
        fit(data / "good", tmp_path, SMALL | {"freeze": "none"})
    with pytest.raises(tl.InputError, match="only one class"):
        tl.compare({"root": data / "good", "find_overlaps": False}, tmp_path)
    with pytest.raises(tl.InputError, match="false_alarms is 5"):
        fit(data / "good", tmp_path, SMALL | {"false_alarms": 5})


def test_a_batch_is_accepted_where_it_is_familiar(run, data, tmp_path):
    rows = tl.predict(
        run.checkpoint, data / "all", tmp_path, specimen_folders=True, accept="familiar"
    )
    assert list(rows["decision"]) == [
        "undecided" if own else "accept" for own in rows["unfamiliar"]
    ]
    decisions = table(tmp_path, "specimens")["decision"]
    assert (decisions[:10] == "accept").sum() >= 7 and set(decisions[10:]) == {"undecided"}
    assert len(list((tmp_path / "pictures").rglob("*.novelty.jpg"))) == len(rows)
    assert "false alarms" in (tmp_path / "report.html").read_text(encoding="utf-8")
    with pytest.raises(tl.InputError, match="--accept familiar"):
        tl.predict(run.checkpoint, data / "all", tmp_path, accept="class1")
