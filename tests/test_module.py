"""The module under a plain Trainer."""

import numpy as np
import pytest
import torch
from lightning.pytorch import Trainer
from lightning.pytorch.tuner import Tuner
from torch.utils.data import DataLoader, TensorDataset

from tests.commands import SMALL, table
from tests.generated import texture
from texture_lightning import InputError, Predictor, TextureModule
from texture_lightning.datamodules import Folder

pytestmark = pytest.mark.filterwarnings("ignore:::lightning")


@pytest.fixture
def trainer(tmp_path):
    return Trainer(max_epochs=2, logger=False, enable_progress_bar=False, default_root_dir=tmp_path)


def loader(seed, count=16):
    rng, labels = np.random.default_rng(seed), torch.arange(count) % 2
    tiles = np.stack([texture(int(kind), (48, 48), rng) for kind in labels])[..., None]
    return DataLoader(TensorDataset(torch.from_numpy(tiles), labels), batch_size=8)


@pytest.mark.parametrize("options", [{}, {"freeze": "partial"}, {"descriptor": "lbp", "trees": 9}])
def test_plain_loaders_fit_test_and_predict(trainer, options):
    module = TextureModule(**SMALL, **options)
    trainer.fit(module, loader(0), loader(1))
    said = torch.cat(trainer.predict(module, loader(2)))
    if module.method.closed_form:  # from random weights, four steps learn nothing
        assert (said.argmax(dim=1) == torch.arange(16) % 2).float().mean() > 0.8
    trainer.test(module, loader(2), verbose=False)
    np.testing.assert_allclose(module.evaluation.outputs.values, said, atol=1e-3)
    tile = loader(2).dataset[1][0].numpy()
    saved = Predictor(trainer.checkpoint_callback.best_model_path)
    assert list(saved.predict(tile)["prediction"]) == [str(said[1].argmax().item())]


def test_normalised_tiles_are_refused(trainer):
    tiles = TensorDataset(torch.rand(4, 3, 32, 32), torch.arange(4) % 2)
    with pytest.raises(InputError, match="grey levels from 0 to 255"):
        trainer.fit(TextureModule(**SMALL), DataLoader(tiles))


def test_a_datamodules_own_loaders_work_without_it(trainer, folder):
    source, module = Folder(root=folder, find_overlaps=False), TextureModule(**SMALL)
    trainer.fit(module, source.train_dataloader(), source.val_dataloader())
    assert module.card.task.class_names == ("class0", "class1")
    assert trainer.callback_metrics["val/accuracy"] == 1


def test_a_loaded_module_is_tested_on_its_own_split_whatever_the_seed(trainer, trained, folder):
    held = set(table(trained, "split").query("split == 'test'")["path"])
    for seed, path in ((1, None), (2, trained / "best.ckpt")):
        module = TextureModule.load_from_checkpoint(trained / "best.ckpt")
        source = Folder(root=str(folder), seed=seed)
        trainer.test(module, datamodule=source, ckpt_path=path, verbose=False)
        assert set(module.evaluation.table(module.data)["path"]) == held
    assert len(torch.cat(trainer.predict(module, datamodule=source))) == 2 * len(held)


def test_the_tuner_sweeps_its_range_and_its_rate_is_used(trainer, folder):
    module = TextureModule(**SMALL, freeze="partial", solve_head=False)
    source = Folder(root=folder, find_overlaps=False, batch_size=4)
    trainer.fit_loop.max_epochs = 5
    sweep = Tuner(trainer).lr_find(
        module,
        datamodule=source,
        min_lr=1e-6,
        max_lr=0.1,
        num_training=20,
        early_stop_threshold=None,
    )
    rates = sweep.results["lr"]
    assert rates[0] < 1e-5 and rates[-1] == pytest.approx(0.1)
    trainer.fit(module, datamodule=source)
    assert trainer.optimizers[0].param_groups[0]["lr"] == sweep.suggestion()
