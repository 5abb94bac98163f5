"""BIOS tags. Tag 0 is O; type t has the tags 3t + 1 (B), 3t + 2 (I) and 3t + 3 (S)."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from .records_amn import Span

IGNORED = -100
BEGIN, INSIDE = slice(1, None, 3), slice(2, None, 3)


def label_maps(types: Sequence[str]) -> dict[str, Any]:
    """A config's `id2label` and `label2id`."""
    names = ["O", *(f"{prefix}-{name}" for name in types for prefix in "BIS")]
    return {"id2label": dict(enumerate(names)), "label2id": {name: tag for tag, name in enumerate(names)}}


def type_of(tags: np.ndarray) -> np.ndarray:
    """The index of each tag's type, and -1 for O."""
    return (tags - 1) // 3


def spans_to_tags(spans: Iterable[Span], length: int, types: Sequence[str]) -> list[int]:
    """Tag a piece. What a span leaves inside when it runs over an edge is `IGNORED`."""
    tags = [0] * length
    for start, end, label in spans:
        begin = 3 * types.index(label) + 1
        if start < 0 or end > length:
            inside = range(max(start, 0), min(end, length))
            tags[inside.start : inside.stop] = [IGNORED] * len(inside)
        elif end - start == 1:
            tags[start] = begin + 2
        else:
            tags[start:end] = [begin] + [begin + 1] * (end - start - 1)
    return tags


def span_bounds(tags: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The starts and ends of the entities in a legal sequence of tags, or in several laid end to end."""
    continues = np.append(tags % 3 == 2, False)
    return np.flatnonzero((tags > 0) & ~continues[:-1]), np.flatnonzero((tags > 0) & ~continues[1:]) + 1


def tags_to_spans(tags: np.ndarray, types: Sequence[str]) -> list[Span]:
    starts, ends = span_bounds(tags)
    return [
        Span(int(start), int(end), types[kind])
        for start, end, kind in zip(starts, ends, type_of(tags[starts]), strict=True)
    ]


def legal_moves(num_tags: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Which tags may come first, which may follow which (from, to), and which may come last."""
    tags = np.arange(num_tags)
    first, last = tags % 3 != 2, tags % 3 != 1
    continues = (type_of(tags)[:, None] == type_of(tags)) & (tags % 3 != 0)[:, None] & ~first
    return first, (last[:, None] & first) | continues, last
