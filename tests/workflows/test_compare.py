import re
import shutil
import time

import pandas as pd
import pytest
import torch
import yaml

import texture_lightning as tl
from tests.commands import SMALL, SMALL_MODEL, refusal, run, score, table
from tests.forking import Forked
from tests.generated import write_folder
from texture_lightning.descriptors import extraction
from texture_lightning.methods import descriptor
from texture_lightning.workflows.rows import choose_rows, default_rows

METHODS = {
    "majority": {"classifier": "majority"},
    "lbp": {"descriptor": "lbp", "trees": 10},
    "recommended": {"model": SMALL},
}
ODD_NAME = "=1+1 <img src=x onerror=alert(1)> $\\bad$"


def arguments(root, out, methods=METHODS):
    config = out.with_suffix(".yaml")
    config.write_text(
        yaml.safe_dump({"methods": methods, "folds": 2, "robustness": 4}, sort_keys=False)
    )
    return "compare", "--config", config, "--data.root", root, "--data.tile_size", 64, "--out", out


@pytest.fixture(scope="module")
def root(folder, tmp_path_factory):
    root = shutil.copytree(folder, tmp_path_factory.mktemp("named") / "data")
    (root / "class1").rename(root / ODD_NAME)
    return root


@pytest.fixture(scope="module")
def compared(root, tmp_path_factory):
    out = tmp_path_factory.mktemp("compared") / "out"
    assert run(*arguments(root, out)) == 0
    return out


def test_all_methods_share_the_folds_at_every_level(compared):
    predictions = table(compared, "predictions").query("tile.notna()")
    assert list(predictions["held_out"].unique()) == ["specimen", "micrograph", "tile"]
    each = predictions.groupby(["held_out", "repeat", "path", "tile"])
    assert (each["fold"].nunique() == 1).all()
    assert (each["method"].size() == 3).all()
    assert (
        predictions.query("held_out == 'specimen'").groupby("fold")["specimen"].nunique().tolist()
        == [1] * 6
    )


def test_the_report_stands_alone_and_keeps_names_as_text(compared):
    page = (compared / "report.html").read_text(encoding="utf-8")
    assert "On specimens it never saw" in page
    assert "these data can&#39;t tell them apart" in page
    order = ["be told", "6 specimens", "never saw", "With 6 more", "predict --ckpt", "Feature size"]
    places = [page.index(words) for words in [*order, "JPEG of quality 40", "tiny patterns"]]
    assert places == sorted(places)
    assert "<img src=x" not in page
    assert "&lt;img src=x" in page
    assert all(source.startswith("data:") for source in re.findall(r'(?:src|href)="([^"]*)', page))
    for name in ("predictions", "results"):
        assert not table(compared, name).map(lambda cell: str(cell).startswith("=")).any().any()


def test_the_final_model_carries_its_score_and_refuses_its_own_images(compared, tmp_path, capsys):
    final = compared / "final.ckpt"
    carried = pd.DataFrame(torch.load(final, weights_only=True)["cross_validation"])
    reported = table(compared, "results").query("method == 'recommended'")
    assert list(carried["value"]) == pytest.approx(list(reported["value"]), nan_ok=True)
    assert "trained on" in refusal(capsys, "test", "--ckpt_path", final)
    new = write_folder(tmp_path / "new", classes=1, seed=9)
    assert len(table(score(final, tmp_path / "out", "--data.root", new), "predictions")) == 18


def test_a_second_run_reuses_the_folds_and_keeps_the_first_results(compared, tmp_path, monkeypatch):
    monkeypatch.setattr(descriptor, "fit_classifier", pytest.fail)
    out = shutil.copytree(compared, tmp_path / "out")
    assert run("compare", "--config", out / "config.yaml", "--out", out) == 0
    assert (out / "results.csv").read_text() == (out / "earlier_1" / "results.csv").read_text()


def test_a_killed_comparison_goes_on_to_the_same_tables(root, compared, tmp_path, monkeypatch):
    monkeypatch.setenv("TEXTURE_LIGHTNING_CACHE", str(tmp_path / "cache"))
    fork = Forked(*arguments(root, tmp_path / "out"))
    while "majority: done" not in fork.printed[0] and fork.process.is_alive():
        time.sleep(0.01)
    fork.process.kill()
    fork.wait()
    assert not (tmp_path / "out" / "results.csv").exists()
    assert run(*arguments(root, tmp_path / "out")) == 0
    pd.testing.assert_frame_equal(table(tmp_path / "out", "results"), table(compared, "results"))


def test_a_failing_method_does_not_stop_the_others(root, tmp_path, capsys):
    methods = {"broken": {"model": SMALL | {"weights": "gone.pt"}}, "lbp": METHODS["lbp"]}
    message = refusal(capsys, *arguments(root, tmp_path / "out", methods))
    assert "Method broken failed. Weights file gone.pt" in message
    assert set(table(tmp_path / "out", "results")["method"]) == {"lbp"}
    assert "gone.pt" in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")


def test_without_specimens_the_verdict_opens_with_that(tmp_path):
    root = write_folder(tmp_path / "data", specimens=0, images=4)
    assert run(*arguments(root, tmp_path / "out"), "--only", "lbp") == 0
    page = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    first = re.search(r'class="lead">Not known for new specimens.</p>\s*<p>([^.]*)', page)[1]
    assert "new specimen" in first
    assert "specimen column" in first


def test_a_grid_is_decided_on_validation_data(folder, tmp_path, capsys):
    model = SMALL | {"solve_head": False}
    method = {
        "model": model,
        "trainer": {"max_epochs": 4},
        "levels": ["tile"],
        "protocol": "holdout",
    }
    methods = {
        "grid": method | {"grid": {"learning_rate": [1e-9, 0.03]}},
        "fast": method | {"model": model | {"learning_rate": 0.03}},
    }
    assert run(*arguments(folder, tmp_path / "out", methods)) == 0
    chosen, fast = (
        own["p_class0"] for _, own in table(tmp_path / "out", "predictions").groupby("method")
    )
    assert list(chosen) == list(fast)
    assert "the grid of grid chose learning_rate 0.03 in 1." in capsys.readouterr().out


def test_a_number_is_compared_with_the_model_of_a_fit_config(tmp_path):
    root = write_folder(tmp_path / "data", classes=4, specimens=1, images=3, size=(64, 64))
    rows = [(file, 1.5 + int(file.parts[-3][-1]), file.parts[-2]) for file in root.rglob("*.png")]
    pd.DataFrame(rows, columns=["path", "hours", "specimen"]).to_csv(
        tmp_path / "t.csv", index=False
    )
    options = (
        "--data.table",
        tmp_path / "t.csv",
        "--data.target",
        "hours",
        "--folds",
        2,
        *SMALL_MODEL,
    )
    assert (
        run("compare", *options, "--only", "majority,test_resnet", "--out", tmp_path / "out") == 0
    )
    assert set(table(tmp_path / "out", "results")["metric"]) == {"r2", "mae"}
    page = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert 'alt="parity"' in page and "Can hours be told" in page and "MAE in hours" in page
    assert "<th>1.5 hours</th>" in page and not re.search(r"\b([\d.]+) to \1[^\d.]", page)


def test_tiles_that_overlap_are_never_held_out_one_by_one(folder, tmp_path):
    done = tl.compare({"root": folder, "tile_size": 48}, tmp_path, METHODS, "majority", folds=2)
    assert done.comparison.levels == ["specimen", "micrograph"]
    assert (tmp_path / "contact_sheet.png").is_file()


def test_the_default_rows():
    names = list(choose_rows(default_rows(), {}, {}, []))
    assert (names[:2], names[-1], len(names)) == (["majority", "grey"], "recommended", 11)


@pytest.mark.parametrize(
    ("method", "cause"),
    [
        ({"descripter": "lbp"}, "descripter"),
        ({"model": {"bakbone": "x"}}, "bakbone"),
        (
            {"descriptor": "lbp", "protocol": "leave_one_out"},
            "needs a descriptor with classifier lda",
        ),
    ],
)
def test_a_faulty_method_is_refused_before_any_work(folder, tmp_path, capsys, method, cause):
    assert cause in refusal(capsys, *arguments(folder, tmp_path / "out", {"mine": method}))
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    "row",
    [
        {"descriptor": "topology", "trees": 10},
        {"descriptor": "textons", "classifier": "svm"},
        {"descriptor": "lbp", "classifier": "lda"},
        {
            "descriptor": {
                "class_path": "texture_lightning.descriptors.NetworkFeatures",
                "init_args": SMALL,
            },
            "trees": 10,
        },
        {"model": SMALL | {"freeze": "partial"}, "trainer": {"max_epochs": 1}},
    ],
    ids=["forest", "dictionary", "lda", "frozen", "trained"],
)
def test_any_row_can_be_saved_tested_and_used(folder, tmp_path, row):
    data = {"root": folder, "tile_size": 64, "split_by": "micrograph", "find_overlaps": False}
    methods = {"mine": row, "majority": {"classifier": "majority"}}
    done = tl.compare(
        data, tmp_path / "out", methods, final="mine", folds=2, repeats=1, robustness=2
    )
    new = write_folder(tmp_path / "new", specimens=0, images=3, size=(64, 128), seed=9)
    tested = tl.test(str(done.checkpoint), new).predictions.query("tile.isna()")
    predicted = tl.Predictor(done.checkpoint).predict(new)
    assert list(predicted["prediction"]) == list(
        tested["prediction" if "model" in row else "target"]
    )
    assert list(predicted["p_class1"]) == pytest.approx(list(tested["p_class1"]), abs=1e-4)


def test_the_recommended_model_is_saved_and_reported_unless_another_is_clearly_ahead(
    folder, tmp_path
):
    lbp, data = METHODS["lbp"], {"root": folder, "split_by": "specimen"}
    for recommended, saved in ((lbp, "recommended"), ({"classifier": "majority"}, "other")):
        done = tl.compare(data, tmp_path, {"other": lbp, "recommended": recommended}, robustness=0)
        assert (done.comparison.best, done.comparison.saved) == ("other", saved)
        assert f"Each class, by {saved}" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_model_that_did_no_better_than_chance_says_so_when_it_predicts(folder, tmp_path, caplog):
    done = tl.compare(folder, tmp_path, METHODS, only=["majority"], folds=2)
    caplog.clear()
    tl.Predictor(done.checkpoint).predict(folder)
    assert "no better than chance at 50.0%" in caplog.text
    rows = tl.predict(done.checkpoint, folder, tmp_path / "batch", accept="class0")
    assert set(rows["decision"]) == {"undecided"}


def test_cached_folds_follow_the_seed_of_a_dictionary(folder, tmp_path, monkeypatch):
    def probabilities(seed):
        data = {"root": folder, "split_by": "specimen", "seed": seed}
        done = tl.compare(
            data,
            tmp_path,
            {"textons": {"descriptor": "textons", "classifier": "lda"}},
            robustness=0,
        )
        return done.comparison.runs["textons"].sample_features

    monkeypatch.setattr(extraction, "_DICTIONARY_TILES", 4)
    assert (probabilities(0) != probabilities(1)).any()
