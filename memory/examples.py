"""Taught texts, cut into the pieces from which the memory is solved."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..text.comparing import folded
from ..text.layout import plain_record
from ..text.pieces import cut
from ..text.records import Record, Span
from ..text.settings import Settings
from ..text.widths import in_width
from .arrays import code_points

MOST_CHARACTERS = 100_000
_LONGEST_UNIT = 2000  # a longer record is left out in parts, since the cost is cubic


class Example(NamedTuple):
    """A piece of a taught text, without its layout.

    Attributes:
        unit: The same for the pieces that are left out together: a record's, and those of its copies.
        spans: With offsets into the piece.
        types: Those that it was labelled for.
    """

    unit: str
    source: str
    start: int
    text: str
    spans: tuple[Span, ...]
    types: tuple[str, ...]

    def in_source(self, span: Span, taught: Mapping[str, Record]) -> Span:
        return plain_record(taught[self.source])[1].original(span.shifted(self.start))


class Seen(NamedTuple):
    """What the network made of a piece.

    Attributes:
        states: (characters, width) int8.
        found: The probability of each (start, end, type index) that a trained head gives any.
    """

    states: np.ndarray
    found: Mapping[tuple[int, int, int], float]


def examples_of(records: Iterable[Record], settings: Settings) -> list[Example]:
    """The pieces of the newest records, up to `MOST_CHARACTERS`, in an order that depends only on their texts."""
    examples, room = [], MOST_CHARACTERS
    for record in reversed(list(records)):
        if room < len(record.text):
            continue
        room -= len(record.text)
        key = hashlib.sha256(folded(record.text).encode()).hexdigest()[:16]
        bare = plain_record(record)[0]
        for start, end, spans in labelled_pieces(bare, settings):
            unit = f"{key}-{start // _LONGEST_UNIT:04}"
            examples.append(Example(unit, record.text, start, bare.text[start:end], spans, record.types or ()))
    return sorted(examples)


def labelled_pieces(record: Record, settings: Settings) -> list[tuple[int, int, tuple[Span, ...]]]:
    """Each piece's start, end and spans. What a window's edge leaves of an entity is neither one nor O, so it goes."""
    starts, ends = np.array([span[:2] for span in record.spans], np.int64).reshape(-1, 2).T
    reach, pieces = np.maximum.accumulate(ends), []
    for start, end, _, _ in cut(
        record.text, settings.max_length, settings.overlap, settings.sentence_ends, record.spans
    ):
        spans = record.spans[reach.searchsorted(start, side="right") : starts.searchsorted(end)]
        start, end = (
            max([start, *(span.end for span in spans if span.start < start)]),
            min([end, *(span.start for span in spans if span.end > end)]),
        )
        if start < end:
            pieces.append(
                (start, end, tuple(one.shifted(-start) for one in spans if start <= one.start and one.end <= end))
            )
    return pieces


def laid_out(texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """The code points of pieces laid end to end, and where each begins."""
    return code_points("".join(map(in_width, texts))), np.cumsum([0, *map(len, texts)])
