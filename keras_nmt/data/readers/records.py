"""The record types that readers yield, and their shared sampling and warning utilities."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import chain, islice
from string.templatelib import Interpolation, Template
from typing import NamedTuple

from keras_nmt.errors import Message, Parameter

logger = logging.getLogger(__name__)

SAMPLE_SIZE = 1000
INVALID_CHARACTER = "\ufdef"  # replaces a character that XML forbids; a noncharacter, which cleaning drops
_recorded_warnings: ContextVar[list[Message]] = ContextVar("recorded_warnings")

Row = tuple[int, list[str]]  # line number, cells


class Pair(NamedTuple):
    """A sentence pair with its file name and line number. A blank or missing side is the empty string."""

    zh: str
    en: str
    file: str
    line: int


class TranslationUnit(NamedTuple):
    """A translation unit of an XLIFF or PO file."""

    line: int
    texts: list[str]  # source, target
    language_tags: list[str]  # of each text, or "" if undeclared


def peek_sample[Item](items: Iterator[Item]) -> tuple[list[Item], Iterator[Item]]:
    """Return the first `SAMPLE_SIZE` items, and an iterator over all items including those."""
    sample = list(islice(items, SAMPLE_SIZE))
    return sample, chain(sample, items)


def log_warning(text: str | Template) -> None:
    """Log a warning about skipped input, and add it to the active `record_warnings` list."""
    message = Message(text)
    logger.warning(message)
    _recorded_warnings.get([]).append(message)


@contextmanager
def record_warnings() -> Iterator[list[Message]]:
    """Yield a list that collects the warnings of the block, so that a cache hit can log them again."""
    token = _recorded_warnings.set([])
    try:
        yield _recorded_warnings.get()
    finally:
        _recorded_warnings.reset(token)


def restore_warning(parts: list[str | list]) -> Message:
    """Rebuild a warning from the JSON form of `Message.parts`, in which each `Parameter` is a list."""
    return Message(Template(*(part if isinstance(part, str) else Interpolation(Parameter(*part)) for part in parts)))
