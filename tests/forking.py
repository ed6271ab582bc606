"""Runs of the program in processes of their own that don't each spend seconds on imports."""

import multiprocessing
import os
import signal
import sys
import tempfile
from pathlib import Path

from texture_lightning.cli.main import main

_CONTEXT = multiprocessing.get_context("spawn" if sys.platform == "win32" else "forkserver")
multiprocessing.set_forkserver_preload(
    ["texture_lightning.cli.training", "texture_lightning.workflows.compare", "torch._dynamo"]
)


class Forked:
    """The command line in a fork of a process that has imported it, with variables of its own."""

    def __init__(self, *arguments, **variables):
        self._folder = tempfile.TemporaryDirectory()
        self._logs = [Path(self._folder.name, name) for name in ("out", "err")]
        for log in self._logs:
            log.touch()
        environment = os.environ | {name: str(value) for name, value in variables.items()}
        words = [str(argument) for argument in arguments]
        self.process = _CONTEXT.Process(target=_run, args=(words, environment, self._logs))
        self.process.start()

    @property
    def printed(self):
        """What it has written to stdout and stderr so far."""
        return [log.read_text() for log in self._logs]

    def wait(self):
        """Return its exit status."""
        self.process.join(120)
        self.process.kill()
        return self.process.exitcode

    def finish(self):
        """Wait for it to succeed, and return what it printed."""
        assert self.wait() == 0, self.printed[1]
        return self.printed


def _run(words, environment, logs):
    os.environ.clear()
    os.environ.update(environment)
    for stream, log in zip((sys.stdout, sys.stderr), logs, strict=True):
        os.dup2(os.open(log, os.O_WRONLY), stream.fileno())
        stream.reconfigure(line_buffering=True)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores it
    sys.modules["torch"].set_num_threads(1)
    sys.exit(main(words))
