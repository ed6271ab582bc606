"""Reading and writing a checkpoint file."""

import io
import zipfile
from dataclasses import dataclass
from pathlib import Path
from pickle import UnpicklingError
from typing import Any, Self

import torch

from texture_lightning.checkpoint import format_1
from texture_lightning.checkpoint.card import ModelCard
from texture_lightning.checkpoint.settings import Settings
from texture_lightning.errors import InputError
from texture_lightning.files import atomic_path
from texture_lightning.methods.base import Method
from texture_lightning.methods.catalogue import build_method
from texture_lightning.methods.settings import ModelSettings

FORMAT_VERSION = 2


@dataclass(frozen=True)
class Checkpoint:
    """A checkpoint of any format version, read as the present one.

    Attributes:
        path: Its file, for messages.
        card: What its model predicts.
        settings: The config of its run.
        entries: All that the file holds, as it was stored.
    """

    path: Path
    card: ModelCard
    settings: Settings
    entries: dict[str, Any]

    @classmethod
    def load(cls, path: "str | Path | Checkpoint") -> "Checkpoint":
        """Load tensors and plain values only, and check the file's checksums and format."""
        if isinstance(path, Checkpoint):
            return path
        if not Path(path).is_file():
            raise InputError(
                f"There is no checkpoint file {path}. Give the path of a run's best.ckpt."
            )
        try:
            with zipfile.ZipFile(path) as archive:
                if archive.testzip():  # torch.load skips the checksums
                    raise zipfile.BadZipFile
            entries = torch.load(path, map_location="cpu", weights_only=True)
        except UnpicklingError as error:
            raise InputError(
                f"{path} holds more than tensors and plain values, so it could run code and isn't "
                "opened. Give a checkpoint that fit or compare wrote."
            ) from error
        except (zipfile.BadZipFile, RuntimeError, EOFError) as error:
            raise InputError(
                f"{path} is damaged, cut short, or no checkpoint. Copy it again, or fit anew."
            ) from error
        return cls.of(entries, Path(path).absolute())

    @classmethod
    def of(cls, entries: dict[str, Any], path: Path = Path("The checkpoint")) -> Self:
        """Read loaded entries, refusing foreign or newer ones."""
        version = entries.get("format_version") if isinstance(entries, dict) else None
        if not isinstance(version, int):
            raise InputError(
                f"{path} is not a texture-lightning checkpoint. Give a run's best.ckpt, or "
                "pass bare weights to fit as --model.weights."
            )
        if version > FORMAT_VERSION:
            raise InputError(
                f"{path} has format version {version}, and this release reads up to "
                f"{FORMAT_VERSION}. Upgrade texture-lightning."
            )
        present = format_1.migrate_entries(entries) if version == 1 else entries
        return cls(path, ModelCard.from_entries(present), present["settings"], entries)

    def method(self, settings: ModelSettings) -> Method:
        """Return the fitted method, given its `settings` once they are trusted."""
        method = build_method(settings, self.card.task, self.card.preparation, empty=True)
        method.load_state_dict(self.state_for(method))
        return method

    def state_for(self, method: Method) -> dict[str, Any]:
        """Return the stored weights under the names that `method` gives them."""
        state = self.entries["state_dict"]
        if self.entries["format_version"] == 1:
            return format_1.migrate_state(state, method)
        return {key.removeprefix("method."): value for key, value in state.items()}

    def optimizers_for(self, method: Method) -> list[dict[str, Any]]:
        """Return the stored optimiser states, numbered as `method` numbers its parameters."""
        states = self.entries.get("optimizer_states", [])
        is_old = self.entries["format_version"] == 1
        return format_1.migrate_optimizers(states, method) if is_old else states


def model_entries(card: ModelCard, settings: Settings) -> dict[str, Any]:
    """Return what a checkpoint holds beside `state_dict` and Lightning's own entries."""
    return {"format_version": FORMAT_VERSION, "settings": settings, **card.entries()}


def write_checkpoint(entries: dict[str, Any], path: Path) -> None:
    """Write a checkpoint whole or not at all."""
    # Written by Python, a full disk is an OSError and not torch's account of a zip file.
    buffer = io.BytesIO()
    torch.save(entries, buffer)
    with atomic_path(path) as scratch:
        scratch.write_bytes(buffer.getbuffer())
