"""Turning a text table's bytes into text."""

import codecs
import re
from pathlib import Path

from bs4 import UnicodeDammit

from texture_lightning.console import log
from texture_lightning.data.names import some_of
from texture_lightning.errors import InputError

_WORD = re.compile(r"[^\s,;|\"]+")
# Western words have an accent here and there. Other scripts, read as Western, have little else.
_NOT_WESTERN = re.compile(r"[^\0-\x7f]{3}|(?<![A-Za-z])[À-ÿ]{2}(?![A-Za-z])|[ÂÃ][\x80-\xbf]")
_REMEDY = (
    "Save it as xlsx or CSV UTF-8, or name its encoding with --data.encoding: cp1252 is Western, "
    "cp1250 Central European, cp1251 Cyrillic, gbk Chinese and cp932 Japanese."
)


def decode_table(path: Path, content: bytes, encoding: str | None) -> str:
    """Decode Unicode, or else `encoding`. Without one, only Western text passes, with a notice.

    Raises:
        InputError: If the bytes don't fit the encoding, or need one to be named.
    """
    try:
        legacy = codecs.lookup(encoding or "cp1252").name
    except LookupError:
        raise InputError(f"Can't read {path}: {encoding!r} is no encoding. {_REMEDY}") from None
    decoded = UnicodeDammit(content, user_encodings=["utf-8", legacy])
    text, used = decoded.unicode_markup or "", decoded.original_encoding or "utf-8"
    if "\0" in text or not (used == legacy or used.startswith("utf")):
        raise InputError(f"Can't read {path}: it is not text in UTF-8 or {legacy}. {_REMEDY}")
    if used == legacy and encoding is None:
        words = [word for word in dict.fromkeys(_WORD.findall(text)) if not word.isascii()]
        if foreign := [word for word in words if _NOT_WESTERN.search(word)]:
            cause = f"it isn't UTF-8, and as Western text it would say {some_of(foreign)}"
            raise InputError(f"Can't read {path}: {cause}. {_REMEDY}")
        if words:
            log.warning(
                f"{path} isn't UTF-8, so it is read as Western text: {some_of(words)}. If that "
                "is misspelt, set --data.encoding."
            )
    return text
