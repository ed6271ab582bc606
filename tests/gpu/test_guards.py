"""What can be checked of the GPU paths without one.

A tensor on the meta device has no values, so any step that reads one back to the host fails.
"""

from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from lightning.pytorch import Trainer
from torch.nn import functional as F
from torch.utils.data import DataLoader

from tests.commands import SMALL, assert_same_weights, finish, fit, refusal, start
from tests.generated import texture
from texture_lightning import InputError, TextureModule
from texture_lightning.data.loading import ViewSampler
from texture_lightning.data.resident import ResidentTiles, can_reside
from texture_lightning.datamodules import Folder
from texture_lightning.descriptors import Gabor, Textons
from texture_lightning.hardware import choose_device, keep_float32_exact
from texture_lightning.networks.backbone import adaptive_average
from texture_lightning.networks.cuda_graph import GraphedStep
from texture_lightning.parallel import one_ahead
from texture_lightning.workflows import trainer as launching
from texture_lightning.workflows.options import checked_options

META = torch.device("meta")
FLIPS = [{"class_path": f"albumentations.{name}"} for name in ("RandomRotate90", "HorizontalFlip")]


@pytest.fixture(scope="module")
def source(folder):
    return Folder(root=folder, tile_size=64, batch_size=5, find_overlaps=False)


@pytest.fixture
def one_gpu(monkeypatch):
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **_: torch.device("cuda"))
    monkeypatch.setattr(torch.accelerator, "device_count", lambda: 1)


@pytest.mark.parametrize("backbone", ["test_resnet", "test_vit"])
@pytest.mark.parametrize("freeze", ["partial", "none"])
def test_a_training_step_reads_nothing_back(source, backbone, freeze, monkeypatch):
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())  # meta has none
    module = TextureModule(**SMALL | {"backbone": backbone}, freeze=freeze)
    module.build(source.new_card())
    module.trainer = SimpleNamespace(state=SimpleNamespace(fn="fit"))
    module.to(META)
    resident = ResidentTiles(source.dataset("train", augmented=True), META)
    loaded = next(iter(source.train_dataloader()))
    for batch in (loaded, loaded, resident.__getitems__([(0, 1), (3, 1)])):
        loss = module.training_step(module.transfer_batch_to_device(batch, META, 0), 0)
        loss.backward()
        assert loss.is_meta
    assert all(own.grad is not None for own in module.parameters() if own.requires_grad)


@pytest.mark.parametrize("options", [{}, {"augmentation": FLIPS}, {"augmentation": []}])
def test_resident_tiles_are_the_loaders(source, options):
    dataset = (
        Folder(**{"root": source.root} | options).with_data(source.data).dataset("train", True)
    )
    assert can_reside(dataset)
    resident = ResidentTiles(dataset, torch.device("cpu"))
    for epoch in range(3):
        sampler = ViewSampler(dataset, 1, 0, epoch, None)
        batches = DataLoader(resident, 5, sampler=sampler, collate_fn=resident.collate)
        for found, expected in zip(batches, DataLoader(dataset, 5, sampler=sampler), strict=True):
            np.testing.assert_equal([*map(np.asarray, found)], [*map(np.asarray, expected)])


def test_other_augmentations_stay_on_the_host(source):
    blurring = Folder(root=source.root, augmentation=[{"class_path": "albumentations.Blur"}])
    assert not can_reside(blurring.with_data(source.data).dataset("train", augmented=True))


def test_the_gpu_options_change_nothing_on_a_cpu(folder, tmp_path, capsys):
    options = "--data.root", folder, "--model.freeze", "partial", "--baselines.methods", "[]"
    fast = fit(tmp_path / "fast", *options, "--data.on_device", True, "--model.cuda_graph", True)
    assert "No CUDA graph" in capsys.readouterr().out
    assert_same_weights(fast / "last.ckpt", fit(tmp_path / "plain", *options) / "last.ckpt")


def test_capturing_a_graph_leaves_no_trace(monkeypatch):
    def capture(module, samples, allow_unused_input):
        """As torch's does: make trial passes, then answer in the same memory each time."""
        stock, memory = module.forward, module(*samples).detach()
        module.forward = lambda *inputs: memory.copy_(stock(*inputs))

    def steps(graphed):
        torch.manual_seed(0)
        layers = torch.nn.Sequential(torch.nn.BatchNorm1d(3), torch.nn.Dropout())
        step = GraphedStep(layers, layers, "32-true") if graphed else layers
        return [step(torch.rand(rows, 3)) for rows in (4, 4, 2, 4)], layers.state_dict()

    monkeypatch.setattr(torch.cuda, "make_graphed_callables", capture)
    torch.testing.assert_close(steps(graphed=True), steps(graphed=False), rtol=0, atol=0)


@pytest.mark.parametrize("descriptor", [Gabor(), Textons(), Textons(scale_responses=False)])
def test_a_filter_bank_sums_up_on_its_device_as_on_the_host(descriptor, monkeypatch):
    tiles = [texture(kind, (70, 340), np.random.default_rng(kind)) for kind in range(2)]
    expected = descriptor.fit_transform(tiles)
    monkeypatch.setattr(type(descriptor), "_is_on_cpu", lambda _: False)
    np.testing.assert_allclose(descriptor.transform(tiles), expected, rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize("seed", range(10))
def test_adaptive_pooling_is_torchs_at_any_size(seed):
    generator = torch.Generator().manual_seed(seed)
    side, *shape = torch.randint(1, 12, (3,), generator=generator).tolist()
    maps = torch.rand(2, 3, *shape, generator=generator)
    torch.testing.assert_close(adaptive_average(maps, side), F.adaptive_avg_pool2d(maps, side))


def test_the_next_batch_is_read_while_this_one_is_used():
    begun = []
    results = one_ahead(lambda job: begun.append(job) or -job, [1, 2, 3])
    assert next(results) == -1
    results.close()
    assert begun == [1, 2]
    assert list(one_ahead(abs, [-1, -2, -3])) == [1, 2, 3]


@pytest.mark.usefixtures("one_gpu")
def test_a_gpu_is_the_default_and_the_cpu_can_be_asked_for(trained, folder, capsys):
    assert [choose_device(name).type for name in ("auto", "gpu", "cpu")] == ["cuda", "cuda", "cpu"]
    with pytest.raises(InputError, match="Use cuda or auto"):
        choose_device("mps")
    predict = "predict", "--ckpt_path", trained / "best.ckpt", "--images", folder
    assert "has 1 GPU. Ask for 1" in refusal(capsys, *predict, "--devices", 2)


def test_a_missing_gpu_is_refused_before_any_work(trained, folder, capsys, monkeypatch, tmp_path):
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **_: None)
    monkeypatch.chdir(tmp_path)
    unlabelled = "--images", folder, "--accelerator", "gpu"
    for arguments in (
        ("fit", "--data.root", folder, "--config", "multi_gpu"),
        ("compare", "--data.root", folder, "--trainer.accelerator", "cuda"),
        ("predict", "--ckpt_path", trained / "best.ckpt", *unlabelled),
        ("explore", *unlabelled),
    ):
        assert "torch finds no such GPU" in refusal(capsys, *arguments)
    assert not list(tmp_path.iterdir())


@pytest.mark.usefixtures("one_gpu")
def test_cuda_runs_are_repeatable_and_exact_unless_told_otherwise(monkeypatch):
    monkeypatch.setattr(launching, "_launcher", lambda _, options: options["deterministic"])
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", True)
    monkeypatch.setattr(torch.utils.deterministic, "fill_uninitialized_memory", True)
    given = {}, {"benchmark": True}, {"deterministic": True}, {"accelerator": "cpu"}
    options = (checked_options(Trainer, own | {"precision": 32})[1] for own in given)
    assert [launching.make_trainer(own, []) for own in options] == ["warn", None, True, None]
    keep_float32_exact(torch.device("cuda"))
    assert not torch.backends.cudnn.allow_tf32


@pytest.mark.parametrize("has_nccl", [True, False])
def test_processes_talk_through_gloo_where_there_is_no_nccl(has_nccl, monkeypatch):
    monkeypatch.setattr(torch.distributed, "is_nccl_available", lambda: has_nccl)
    for cls in (Trainer, launching.Fabric):
        made = launching._launcher(cls, {"accelerator": "cpu", "devices": 2, "strategy": "ddp"})
        assert made.strategy.process_group_backend == (None if has_nccl else "gloo")


def test_no_command_mixes_devices(request):
    chosen = "answers and partly or features or explore"
    options = request.path.with_name("test_commands.py"), "-p", "tests.gpu.simulated", "-k", chosen
    assert "3 passed" in finish(start(*options, program=("-m", "pytest")))[0]
