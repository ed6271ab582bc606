"""No command moves or replaces a user's file, or loses an earlier result."""

import shutil
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from tests.commands import refusal, run, table
from texture_lightning import outputs
from texture_lightning.data.datasets.folder import walk_files
from texture_lightning.errors import InputError
from texture_lightning.outputs import Output


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


def write(folder, text):
    with Output(folder, ["a.csv", "b.csv"], ["pictures"]).writing() as scratch:
        (scratch / "pictures").mkdir()
        for name in ("a.csv", "b.csv", "pictures/c.png"):
            (scratch / name).write_text(text)


def test_runs_at_the_same_time_each_keep_a_whole_result(tmp_path):
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(write, [tmp_path] * 6, "123456"))
    results = [
        "".join((table.parent / name).read_text() for name in ("a.csv", "b.csv", "pictures/c.png"))
        for table in tmp_path.rglob("a.csv")
    ]
    assert sorted(results) == [digit * 3 for digit in "123456"]
    assert not list(walk_files(tmp_path))


def test_a_run_that_starts_while_another_places_its_files_waits(tmp_path, monkeypatch):
    write(tmp_path, "first")
    record, starts = outputs._record, []

    def record_and_start_another(digests):
        record(digests)
        starts.append(pool.submit(Output, tmp_path, ["a.csv"]))
        assert not wait(starts, 0.1).done or not (tmp_path / "a.csv").exists()

    monkeypatch.setattr(outputs, "_record", record_and_start_another)
    with ThreadPoolExecutor() as pool:
        write(tmp_path, "second")
    assert [start.result().names for start in starts] == [["a.csv"]] * 2


def test_a_result_that_the_user_edited_is_left_alone(tmp_path):
    write(tmp_path, "first")
    (tmp_path / "b.csv").write_text("my notes")
    before = contents(tmp_path)
    with pytest.raises(InputError, match=r"b\.csv is in the way"):
        write(tmp_path, "second")
    assert contents(tmp_path) == before


def test_a_file_that_appears_during_the_run_costs_no_result(tmp_path):
    with (
        pytest.raises(InputError, match="unplaced_1"),
        Output(tmp_path, ["a.csv"]).writing() as own,
    ):
        (own / "a.csv").write_text("ours")
        (tmp_path / "a.csv").write_text("theirs")
    assert sorted(contents(tmp_path).values()) == [b"ours", b"theirs"]


def test_results_from_before_the_ledger_move_aside(tmp_path):
    (tmp_path / "predictions.csv").write_text("path,prediction,p_a,p_b,unfamiliar,error\n")
    with Output(tmp_path, ["predictions.csv"]).writing() as scratch:
        (scratch / "predictions.csv").touch()
    assert (tmp_path / "earlier_1" / "predictions.csv").stat().st_size


def test_predicting_into_the_folder_of_the_images(trained, folder, tmp_path, monkeypatch):
    shutil.copytree(folder / "class0" / "specimen0", tmp_path / "pictures")
    before = contents(tmp_path)
    monkeypatch.chdir(tmp_path)
    options = "--ckpt_path", trained / "best.ckpt", "--out", "."
    assert run("predict", *options, "--images", "pictures/image0.png", "--pictures", "true") == 0
    for images in ("pictures", "."):
        assert run("predict", *options, "--images", images) == 0
        assert len(table(tmp_path, "predictions")) == 3
    assert before.items() <= contents(tmp_path).items()
    assert len(list(tmp_path.glob("earlier_1/**/*.png"))) == 2


def test_every_command_leaves_a_users_file_alone(trained, folder, tmp_path, capsys):
    for name in ("results.csv", "predictions.csv", "samples.csv", "model.onnx"):
        (tmp_path / name).write_text("path,label\n")
    before, model = contents(tmp_path), ("--ckpt_path", trained / "best.ckpt")
    for arguments in (
        ("compare", "--data.table", tmp_path / "results.csv", "--out", tmp_path),
        ("compare", "--data.root", folder, "--out", tmp_path),
        ("predict", *model, "--images", folder, "--out", tmp_path),
        ("features", "--images", folder, "--out", tmp_path / "samples.csv"),
        ("export", *model, "--out", tmp_path / "model.onnx"),
    ):
        assert "Choose another --out" in refusal(capsys, *arguments)
    assert contents(tmp_path) == before
