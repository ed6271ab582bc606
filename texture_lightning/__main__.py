"""The command line. Only the chosen command is imported, so `--help` answers at once."""

import gc
import io
import logging
import os
import sys
import threading
from importlib import import_module
from types import ModuleType

from texture_lightning.arguments import with_configs_first
from texture_lightning.data.io.quiet import silence_decoders
from texture_lightning.errors import InputError

_COMMANDS = {
    "fit": ("cli", "Train a model, and score it and its baselines on validation data."),
    "validate": ("cli", "Score a checkpoint on its validation data."),
    "test": ("cli", "Score a checkpoint on its test data, or on new labelled micrographs."),
    "predict": ("workflows.predict", "Apply a checkpoint to unlabelled micrographs."),
    "compare": ("workflows.compare", "Cross-validate many methods and write one report."),
    "features": ("workflows.features", "Write texture descriptors of images to a CSV file."),
    "export": ("workflows.export", "Write a checkpoint as an ONNX model."),
}
_USAGE = "\n".join(
    [
        "usage: texture-lightning COMMAND [options]\n",
        "Tell materials apart by the texture of their micrographs.\n",
        *(f"  {name:<10}{summary}" for name, (_, summary) in _COMMANDS.items()),
        "\n'texture-lightning COMMAND --help' lists a command's options.",
    ]
)


class _Printer(logging.Handler):
    """Writes to whatever `sys.stdout` is at the time, which a progress bar may have wrapped."""

    def emit(self, record: logging.LogRecord) -> None:
        print(record.getMessage())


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
    log = logging.getLogger("texture_lightning")
    log.handlers = [_Printer()]
    log.setLevel(logging.INFO)
    try:
        arguments = with_configs_first(arguments)
        _import_command(arguments[0]).main(arguments)
    except ValueError as error:
        # The parser wraps what a constructor raises.
        cause = error if isinstance(error, InputError) else error.__cause__
        if not isinstance(cause, InputError):
            raise
        print(f"Error: {cause}", file=sys.stderr)
        return 1
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        remedy = "Check the path, its permissions and the free space, then run it again."
        print(f"Error: {place}{error.strerror or error}. {remedy}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def _import_command(name: str) -> ModuleType:
    module = f"texture_lightning.{_COMMANDS[name][0]}"
    if module not in sys.modules:
        # Imports make a million lasting objects. Searching them for garbage, now, later and at
        # the exit, costs seconds.
        gc.disable()
        import_module(module)
        gc.freeze()
        gc.enable()
    return sys.modules[module]


def _hide_write_errors(failure: threading.ExceptHookArgs) -> None:
    # TensorBoard's writer thread prints its error, and then raises it in the main thread as well.
    if not isinstance(failure.exc_value, OSError):
        threading.__excepthook__(failure)


if __name__ == "__main__":
    sys.exit(main())
