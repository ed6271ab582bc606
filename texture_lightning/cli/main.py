"""The command line. Only the chosen command is imported, so `--help` answers at once."""

import atexit
import gc
import io
import logging
import os
import re
import sys
import threading
from importlib import import_module
from pathlib import Path

import texture_lightning
from texture_lightning.cli.configs import with_configs_first
from texture_lightning.data.io.quiet import silence_decoders
from texture_lightning.errors import InputError
from texture_lightning.memory import keep_freed_memory

_COMMANDS = {
    "fit": "Train a model, and score it and its baselines on validation data.",
    "validate": "Score a checkpoint on its validation data.",
    "test": "Score a checkpoint on its test data, or on new labelled micrographs.",
    "predict": "Apply a checkpoint to unlabelled micrographs.",
    "compare": "Cross-validate many methods and write one report.",
    "explore": "Show what a set of micrographs holds, and find those that are like new ones.",
    "features": "Write texture descriptors of images to a CSV file.",
    "export": "Write a checkpoint as an ONNX model.",
}
_TRAINING_COMMANDS = ("fit", "validate", "test")
_USAGE = "\n".join(
    [
        "usage: texture-lightning COMMAND [options]\n",
        "Tell materials apart by the texture of their micrographs.\n",
        *(f"  {name:<10}{summary}" for name, summary in _COMMANDS.items()),
        "\n'texture-lightning COMMAND --help' lists a command's options.",
    ]
)


def main(arguments: list[str] | None = None) -> int:
    """Run a command and return the exit status."""
    arguments = sys.argv[1:] if arguments is None else arguments
    if not arguments or arguments[0] not in _COMMANDS:
        asked = arguments[:1] in (["-h"], ["--help"])
        unknown = f"Unknown command {arguments[0]!r}.\n" if arguments and not asked else ""
        print(unknown + _USAGE, file=sys.stdout if asked else sys.stderr)
        return 0 if asked else 2
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    # These concern version 5, which the requirements rule out.
    os.environ.setdefault("JSONARGPARSE_DEPRECATION_WARNINGS", "off")
    # NumPy's idle threads would otherwise spin for a tenth of a second on cores that torch wants.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")
    silence_decoders()
    threading.excepthook = _hide_write_errors
    try:
        _run(with_configs_first(arguments))
    except ValueError as error:
        # The parser wraps what a constructor raises.
        cause = error if isinstance(error, InputError) else error.__cause__
        if not isinstance(cause, InputError):
            raise
        # The layers below name options as fit does. Without a datamodule they have no prefix.
        flat = arguments[0] not in (*_TRAINING_COMMANDS, "compare")
        message = str(cause).replace("--data.", "--") if flat else cause
        print(f"Error: {message}", file=sys.stderr)
        return 1
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        remedy = "Check the path, its permissions and the free space, then run it again."
        print(f"Error: {place}{error.strerror or error}. {remedy}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def _run(arguments: list[str]) -> None:
    command = arguments[0]
    _let_own_classes_import(arguments)
    # Imports make a million lasting objects. Searching them for garbage, now, later and at the
    # exit, costs seconds.
    is_new = command not in vars(texture_lightning)
    if is_new:
        atexit.register(_hide_leak_reports)  # before the imports, so after their own handlers
    gc.disable()
    parser = "training" if command in _TRAINING_COMMANDS else "functions"
    parsing = import_module(f"texture_lightning.cli.{parser}")
    getattr(texture_lightning, command)
    if is_new:
        gc.freeze()
    gc.enable()
    import_module("texture_lightning.console").print_messages(logging.INFO)
    keep_freed_memory()
    parsing.main(arguments)


def _hide_leak_reports() -> None:
    """Close the error stream at the very end, where Triton would list its frozen objects."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)


def _let_own_classes_import(arguments: list[str]) -> None:
    """Search the working folder too, if the options name a module in it."""
    names = set(re.findall(r"\b([A-Za-z_]\w*)(?:\.\w+)*\.[A-Z]", " ".join(arguments)))
    named = any(Path(f"{name}.py").is_file() or Path(name).is_dir() for name in names)
    if named and str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))


def _hide_write_errors(failure: threading.ExceptHookArgs) -> None:
    # TensorBoard's writer thread prints its error, and then raises it in the main thread as well.
    if not isinstance(failure.exc_value, OSError):
        threading.__excepthook__(failure)
