"""Every command and task on the accelerator, beside the CPU. `pytest -m gpu` runs just these."""

import numpy as np
import pandas as pd
import pytest
import torch

import texture_lightning as tl
from tests.commands import (
    EXACT,
    QUICK,
    SMALL,
    assert_same_weights,
    finish,
    fit,
    refusal,
    run,
    score,
    start,
    table,
    weights,
)
from tests.generated import write_masked
from texture_lightning.hardware import choose_device
from texture_lightning.methods.pixels import network

pytestmark = pytest.mark.gpu

ON_GPU, ON_CPU = (("--trainer.accelerator", name) for name in ("gpu", "cpu"))
VIT = "--model.backbone", "test_vit"
MODELS = {
    "convolutional": (),
    "transformer with views": (*VIT, "--model.degraded_views", "true", "--data.pixel_size", 0.1),
    "alexnet": ("--model.backbone", "alexnet", "--model.pooling", "last", "--data.tile_size", 100),
    "bilinear": ("--model.pooling", "bilinear"),
    "radam": ("--model.pooling", "radam"),
    "encoding": ("--model.pooling", "encoding"),
    "descriptor": ("--model.descriptor", "lbp", "--model.trees", 9),
    "partly retrained": ("--model.freeze", "partial"),
    "retrained": ("--model.freeze", "none"),
    "retrained transformer": (*VIT, "--model.freeze", "none"),
}
RETRAINED = [name for name in MODELS if "retrained" in name]


@pytest.fixture(autouse=True)
def gpu():
    """The accelerator. A Trainer leaves its choice of algorithms behind, so that is undone."""
    if (device := choose_device()).type == "cpu":
        pytest.skip("needs a GPU")
    yield device
    torch.use_deterministic_algorithms(False)


@pytest.fixture(scope="module")
def tasks(folder, tmp_path_factory):
    """The data options and the images of each kind of target."""
    root, files = tmp_path_factory.mktemp("tasks"), sorted(folder.rglob("*.png"))
    specimens = [file.parent.name for file in files]
    numbers = [10 + int(name[-1]) for name in specimens]
    pd.DataFrame({"path": files, "specimen": specimens, "hardness": numbers}).to_csv(
        listed := root / "images.csv", index=False
    )
    numeric = "--data.table", listed, "--data.target", "hardness", "--data.target_type", "number"
    images = write_masked(root) / "images"
    return {
        "classes": (("--data.root", folder), folder),
        "ordered": (("--data.root", folder, "--data.ordered", "class0,class1"), folder),
        "number": (numeric, folder),
        "reference": (("--data.table", listed, "--data.target", "none"), folder),
        "masks": (("--data.root", images, "--data.masks", root / "masks"), images),
    }


@pytest.fixture(autouse=True)
def short_training(monkeypatch):
    monkeypatch.setattr(network, "STEPS", 40)
    monkeypatch.setattr(network, "VIEWS", 6)


def assert_close(one, other, tolerance):
    numbers = [
        own.select_dtypes(float).drop(columns="novelty", errors="ignore") for own in (one, other)
    ]
    if numbers[0].empty:  # a reference model says nothing else
        numbers = [own[["novelty"]] for own in (one, other)]
    # A share counts cells, each of which may fall to either side.
    smooth = [own.drop(columns=own.filter(like="share_").columns) for own in numbers]
    pd.testing.assert_frame_equal(*smooth, atol=tolerance, rtol=tolerance)


def check_against_the_cpu(options, images, tmp_path):
    """Fit, test and predict in the GPU's own precision, then in float32 on both devices."""
    checkpoint = fit(tmp_path / "gpu", *options, *ON_GPU) / "best.ckpt"
    for command in ("validate", "test"):
        scored = score(checkpoint, tmp_path / command, *ON_GPU, command=command)
        assert table(scored, "results")["value"].notna().any()
    quick = tl.predict(checkpoint, images, tmp_path / "out", pictures=True, accelerator="gpu")
    exact, on_cpu = (
        tl.predict(checkpoint, images, tmp_path / name, precision="32-true", accelerator=name)
        for name in ("gpu", "cpu")
    )
    assert_close(exact, on_cpu, 2e-3)
    assert_close(quick, on_cpu, 0.15)


@pytest.mark.parametrize("model", MODELS)
def test_each_model_gives_the_cpus_answers(model, folder, tmp_path):
    check_against_the_cpu(("--data.root", folder, *MODELS[model]), folder, tmp_path)


@pytest.mark.parametrize(
    ("task", "freeze"),
    [
        *((task, "all") for task in ("ordered", "number", "reference", "masks")),
        *((task, "partial") for task in ("number", "masks")),
    ],
)
def test_each_task_gives_the_cpus_answers(task, freeze, tasks, tmp_path):
    data, images = tasks[task]
    alone = ("--baselines.methods", "[majority,filters]") if task == "masks" else ()
    check_against_the_cpu((*data, "--model.freeze", freeze, *alone), images, tmp_path)


@pytest.mark.parametrize("model", ["convolutional", "transformer with views", "partly retrained"])
def test_a_fit_learns_what_it_does_on_the_cpu(model, folder, tmp_path):
    options = "--data.root", folder, *MODELS[model], *EXACT, "--baselines.methods", "[frozen]"
    runs = [fit(tmp_path / where[1], *options, *where) for where in (ON_GPU, ON_CPU)]
    assert_close(*(table(own, "predictions").query("method == 'network'") for own in runs), 0.02)


@pytest.mark.parametrize("model", RETRAINED)
def test_a_resumed_run_is_the_uninterrupted_one(model, folder, tmp_path, gpu):
    if gpu.type == "mps":
        pytest.skip("torch promises no repeatable gradients on Apple GPUs")
    options = "--data.root", folder, *MODELS[model], *ON_GPU, "--trainer.max_epochs"
    whole, half = fit(tmp_path / "whole", *options, 4), fit(tmp_path / "half", *options, 2)
    assert run("fit", "--ckpt_path", half / "last.ckpt", "--trainer.max_epochs", 4) == 0
    assert_same_weights(half / "last.ckpt", whole / "last.ckpt")


@pytest.mark.parametrize("model", RETRAINED)
def test_resident_tiles_and_a_cuda_graph_change_no_weight(model, folder, tmp_path):
    options = "--data.root", folder, *MODELS[model], *ON_GPU, *EXACT, "--data.batch_size", 5
    fast = "--data.on_device", "true", "--model.cuda_graph", "true"
    runs = fit(tmp_path / "plain", *options), fit(tmp_path / "fast", *options, *fast)
    found, expected = (weights(own / "last.ckpt") for own in runs)
    tensors = [name for name, value in expected.items() if torch.is_tensor(value)]
    for name in (name for name in tensors if "novelty" not in name):
        torch.testing.assert_close(
            found[name], expected[name], atol=1e-4, rtol=1e-3, equal_nan=True
        )


def test_compare_scores_as_on_the_cpu(folder, tmp_path):
    data = {"root": folder, "tile_size": 64, "find_overlaps": False}
    methods = {"frozen": {"model": SMALL}, "tuned": {"model": SMALL | {"freeze": "partial"}}}
    trainers = ({"accelerator": name, "max_epochs": 1, "precision": 32} for name in ("gpu", "cpu"))
    runs = [
        tl.compare(data, tmp_path, methods, final="tuned", robustness=4, trainer=trainer)
        for trainer in trainers
    ]
    assert not runs[0].comparison.failures
    assert_close(*(own.predictions.query("method == 'frozen'") for own in runs), 0.02)


def test_explore_finds_what_it_does_on_the_cpu(folder, tmp_path):
    query = next(folder.rglob("*.png"))
    found, expected = (
        tl.explore(folder, tmp_path, query, tile_size=64, accelerator=name, **SMALL).similar
        for name in ("gpu", "cpu")
    )
    assert found["path"][0] == expected["path"][0]
    np.testing.assert_allclose(found["distance"], expected["distance"], atol=0.1)


def test_features_are_the_cpus(folder, gpu, tmp_path, monkeypatch):
    if gpu.type == "mps":
        pytest.skip("the descriptors need float64")
    tables = []
    for device in (gpu.type, "cpu"):
        monkeypatch.setenv("TEXTURE_LIGHTNING_CACHE", str(tmp_path / device))
        tables.append(tl.features(folder, None, "gabor,textons,signature", device=device))
    found, expected = (own.drop(columns="path") for own in tables)
    # Another rounding may give k-means another dictionary.
    np.testing.assert_allclose(found.filter(like="textons").sum(axis=1), 1)
    for name in ("gabor", "signature"):
        pair = found.filter(like=name), expected.filter(like=name)
        np.testing.assert_allclose(*pair, atol=1e-3 * pair[1].abs().max(axis=None))


def test_an_export_gives_the_gpus_answers(folder, tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    checkpoint = fit(tmp_path / "runs", "--data.root", folder, *ON_GPU, *EXACT) / "best.ckpt"
    session = onnxruntime.InferenceSession(tl.export(checkpoint, tmp_path / "model.onnx"))
    tile = tl.read_micrograph(next(folder.rglob("*.png"))).pixels[:64, :64]
    exported = session.run(["micrograph"], {"tiles": tile[None, ..., None].copy()})[0]
    said = tl.Predictor(checkpoint).predict(tile).filter(regex="^p_")
    np.testing.assert_allclose(said.iloc[0], exported, atol=1e-3)


def test_more_devices_than_there_are_get_one_message(trained, folder, capsys):
    options = "--ckpt_path", trained / "best.ckpt", "--images", folder
    count = torch.accelerator.device_count()
    assert f"Ask for {count}" in refusal(capsys, "predict", *options, "--devices", count + 1)


def test_all_gpus_together_fit_and_predict_as_one_does(folder, tmp_path):
    if torch.accelerator.device_count() < 2:
        pytest.skip("needs two GPUs")
    options = *QUICK, "--data.root", folder, "--model.freeze", "partial", *EXACT, *ON_GPU
    finish(start("fit", *options, "--trainer.devices", 2, "--trainer.default_root_dir", tmp_path))
    (checkpoint,) = tmp_path.glob("*/best.ckpt")
    places = "--ckpt_path", checkpoint, "--images", folder, "--out", tmp_path / "two"
    finish(start("predict", *places, "--devices", 2))
    alone = tl.predict(checkpoint, folder, tmp_path / "one")
    assert_close(
        table(tmp_path / "two", "predictions").filter(regex="^p_"), alone.filter(regex="^p_"), 1e-3
    )
