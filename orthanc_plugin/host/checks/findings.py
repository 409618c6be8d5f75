"""What a check of `doctor` gives."""

from collections.abc import Iterator
from enum import StrEnum
from typing import NamedTuple


class Level(StrEnum):
    OK = "ok"
    WARNING = "warning"
    FAILED = "FAILED"


class Finding(NamedTuple):
    level: Level
    words: str  # with the remedy, unless all is well


Findings = Iterator[Finding]


def ok(words: str) -> Finding:
    return Finding(Level.OK, words)


def warning(words: str) -> Finding:
    return Finding(Level.WARNING, words)


def failed(words: str) -> Finding:
    return Finding(Level.FAILED, words)
