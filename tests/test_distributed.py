"""Two CPU processes, launched by Lightning or as two nodes on loopback."""

import socket

import pandas as pd
import pytest

from tests.commands import QUICK, finish, fit, run, score, start, table
from tests.generated import write_folder

TWO = "--trainer.devices", 2, "--trainer.strategy", "ddp"
EXACT = "--trainer.precision", "32-true"
BASELINES = "--baselines.methods", "[majority,glcm,textons,frozen]"


@pytest.fixture(scope="module")
def odd(tmp_path_factory):
    """Nine test tiles, which two processes can't share evenly."""
    return write_folder(tmp_path_factory.mktemp("odd"), classes=3, images=3, size=(64, 64))


def assert_same_tables(one, other, names=("predictions", "results")):
    for name in names:
        pd.testing.assert_frame_equal(table(one, name), table(other, name), atol=1e-4, rtol=1e-3)


def under_torchrun(rank, port):
    launcher = "-m", "torch.distributed.run", "--nnodes=2", f"--node-rank={rank}"
    address = "--master-addr=127.0.0.1", f"--master-port={port}"
    return {"program": (*launcher, *address, "-m", "texture_lightning")}


def under_slurm(rank, port):
    """The variables that srun sets."""
    shared = {"NTASKS": 2, "NTASKS_PER_NODE": 1, "JOB_ID": 1, "JOB_NAME": "fit", "LOCALID": 0}
    variables = shared | {"NODELIST": "127.0.0.1", "PROCID": rank, "NODEID": rank}
    return {f"SLURM_{key}": str(value) for key, value in variables.items()} | {
        "MASTER_PORT": str(port)
    }


def two_nodes(*arguments, launcher, caches):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    nodes = [
        start(*arguments, **launcher(rank, port), TEXTURE_LIGHTNING_CACHE=str(cache))
        for rank, cache in enumerate(caches)
    ]
    for node in nodes:
        finish(node)


@pytest.mark.parametrize("freeze", ["partial", "none"])
def test_two_processes_train_and_score_as_one_does(odd, tmp_path, freeze):
    options = "--data.root", odd, "--model.freeze", freeze, *EXACT, *BASELINES
    finish(start("fit", *QUICK, *options, *TWO, "--trainer.default_root_dir", tmp_path / "runs"))
    (folder,) = (tmp_path / "runs").iterdir()
    checkpoint = folder / "best.ckpt"
    assert_same_tables(folder, score(checkpoint, tmp_path / "val", command="validate"))
    if freeze == "partial":
        finish(start("test", "--ckpt_path", checkpoint, *TWO))
        (together,) = folder.glob("test_*")
        assert table(together, "predictions").query("method == 'network'")["tile"].count() == 9
        assert_same_tables(together, score(checkpoint, tmp_path / "alone"))


def test_spawned_ranks_quietly_retrain_a_model_that_is_used_whole(odd, tmp_path):
    model = "--model.backbone", "eva02_tiny_patch14_224", "--model.freeze", "none"
    ranks = "--trainer.devices", 2, "--trainer.strategy", "ddp_spawn"
    places = "--data.root", odd, "--trainer.default_root_dir", tmp_path
    out, err = finish(start("fit", *QUICK, *model, *ranks, *places))
    assert out.count("Validation, ") == 1
    assert "warning" not in err.lower()


@pytest.mark.parametrize(
    ("launcher", "caches"), [(under_torchrun, "aa"), (under_torchrun, "ab"), (under_slurm, "ab")]
)
def test_two_nodes_solve_the_same_head(odd, tmp_path, launcher, caches):
    options = "--data.root", odd, *EXACT, *BASELINES
    nodes = "--trainer.num_nodes", 2, "--trainer.strategy", "ddp"
    runs = "--trainer.default_root_dir", tmp_path / "runs"
    two_nodes(
        "fit",
        *QUICK,
        *options,
        *nodes,
        *runs,
        launcher=launcher,
        caches=[tmp_path / name for name in caches],
    )
    (folder,) = (tmp_path / "runs").iterdir()
    assert_same_tables(folder, fit(tmp_path / "alone", *options))


def test_two_processes_predict_as_one_does(trained, odd, tmp_path):
    options = (
        "predict",
        "--ckpt_path",
        trained / "best.ckpt",
        "--images",
        odd,
        "--precision",
        "32-true",
    )
    finish(start(*options, "--devices", 2, "--out", tmp_path / "two"))
    assert run(*options, "--out", tmp_path / "one") == 0
    assert_same_tables(tmp_path / "one", tmp_path / "two", ["predictions"])
