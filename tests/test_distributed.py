"""Two CPU processes, launched by Lightning or as two nodes on loopback."""

import socket

import pandas as pd
import pytest

from tests.commands import EXACT, QUICK, finish, fit, run, score, start, table
from tests.forking import Forked
from tests.generated import write_folder

TWO = "--trainer.devices", 2, "--trainer.strategy", "ddp"
NODES = "--trainer.num_nodes", 2, "--trainer.strategy", "ddp"
CACHE = "TEXTURE_LIGHTNING_CACHE"
BASELINES = "--baselines.methods", "[majority,glcm,textons,frozen]"


@pytest.fixture(scope="module")
def odd(tmp_path_factory):
    """Nine test tiles, which two processes can't share evenly."""
    return write_folder(tmp_path_factory.mktemp("odd"), classes=3, images=3, size=(64, 64))


def assert_same_tables(one, other, names=("predictions", "results")):
    for name in names:
        pd.testing.assert_frame_equal(table(one, name), table(other, name), atol=1e-4, rtol=1e-3)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def two_nodes(*arguments, caches):
    """Run two ranks with the variables that srun sets."""
    shared = {"NTASKS": 2, "NTASKS_PER_NODE": 1, "JOB_ID": 1, "JOB_NAME": "fit", "LOCALID": 0}
    port, nodes = free_port(), []
    for rank, cache in enumerate(caches):
        own = shared | {"NODELIST": "127.0.0.1", "PROCID": rank, "NODEID": rank}
        variables = {f"SLURM_{key}": value for key, value in own.items()}
        nodes.append(Forked(*arguments, *NODES, **variables, MASTER_PORT=port, **{CACHE: cache}))
    for node in nodes:
        node.finish()


@pytest.fixture(scope="module")
def alone(odd, tmp_path_factory):
    return fit(tmp_path_factory.mktemp("alone"), "--data.root", odd, *EXACT, *BASELINES)


def test_two_processes_train_and_score_as_one_does(odd, tmp_path):
    options = "--data.root", odd, "--model.freeze", "partial", *EXACT, *BASELINES
    finish(start("fit", *QUICK, *options, *TWO, "--trainer.default_root_dir", tmp_path / "runs"))
    (folder,) = (tmp_path / "runs").iterdir()
    checkpoint = folder / "best.ckpt"
    assert_same_tables(folder, score(checkpoint, tmp_path / "val", command="validate"))
    two_nodes("test", "--ckpt_path", checkpoint, caches=[tmp_path / "cache"] * 2)
    (together,) = folder.glob("test_*")
    assert table(together, "predictions").query("method == 'network'")["tile"].count() == 9
    assert_same_tables(together, score(checkpoint, tmp_path / "alone"))


@pytest.mark.parametrize("backbone", ["test_resnet", "eva02_tiny_patch14_224"])
def test_two_nodes_retrain_every_block_even_of_a_model_that_is_used_whole(odd, tmp_path, backbone):
    options = "--data.root", odd, "--model.freeze", "none", "--model.backbone", backbone, *EXACT
    runs = "--trainer.default_root_dir", tmp_path / "runs", "--data.batch_size", 2
    two_nodes(
        "fit", *QUICK, *options, *runs, "--trainer.limit_train_batches", 1, caches=[tmp_path] * 2
    )
    (folder,) = (tmp_path / "runs").iterdir()
    assert_same_tables(folder, score(folder / "best.ckpt", tmp_path / "val", command="validate"))


def test_spawned_ranks_are_quiet_and_report_once(odd, tmp_path):
    ranks = "--trainer.devices", 2, "--trainer.strategy", "ddp_spawn", "--model.freeze", "partial"
    places = "--data.root", odd, "--trainer.default_root_dir", tmp_path
    out, err = finish(start("fit", *QUICK, *ranks, *places))
    assert out.count("Validation, ") == 1
    assert "warning" not in err.lower()


@pytest.mark.parametrize("caches", ["aa", "ab"])
def test_two_nodes_solve_the_same_head(odd, alone, tmp_path, caches):
    options = (
        "--data.root",
        odd,
        *EXACT,
        *BASELINES,
        "--trainer.default_root_dir",
        tmp_path / "runs",
    )
    two_nodes("fit", *QUICK, *options, caches=[tmp_path / name for name in caches])
    (folder,) = (tmp_path / "runs").iterdir()
    assert_same_tables(folder, alone)


def test_torchrun_starts_two_nodes(odd, alone, tmp_path):
    options = "--data.root", odd, *EXACT, *BASELINES, "--trainer.default_root_dir", tmp_path
    address = "--master-addr=127.0.0.1", f"--master-port={free_port()}"
    launchers = [
        ("-m", "torch.distributed.run", "--nnodes=2", f"--node-rank={rank}", *address)
        for rank in (0, 1)
    ]
    program = "-m", "texture_lightning"
    for node in [
        start("fit", *QUICK, *options, *NODES, program=own + program) for own in launchers
    ]:
        finish(node)
    (folder,) = tmp_path.iterdir()
    assert_same_tables(folder, alone)


def test_two_processes_predict_as_one_does(alone, odd, tmp_path):
    options = "predict", "--ckpt_path", alone / "best.ckpt", "--images", odd
    finish(start(*options, "--devices", 2, "--out", tmp_path / "two"))
    assert run(*options, "--out", tmp_path / "one") == 0
    assert_same_tables(tmp_path / "one", tmp_path / "two", ["predictions"])
