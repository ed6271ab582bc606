"""Keeping the decoders' own remarks out of a command's output."""

import logging
import warnings


def silence_decoders() -> None:
    """Hide the decoders' warnings and logs in this process. A file's fault is still raised.

    A program calls this once, because changing the settings around each read isn't thread-safe.
    """
    warnings.filterwarnings("ignore", module=r"PIL\.|tifffile|czifile|liffile|nd2")
    for library in ("tifffile", "imagecodecs", "liffile"):
        logging.getLogger(library).setLevel(logging.CRITICAL)
