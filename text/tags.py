"""BIOS tags. Tag 0 is O; type t has the tags 3t + 1 (B), 3t + 2 (I) and 3t + 3 (S)."""

from collections.abc import Iterable, Sequence
from typing import Any

from .records import Span, without_overlaps

IGNORED = -100
BEGIN, INSIDE = slice(1, None, 3), slice(2, None, 3)


def label_maps(types: Sequence[str]) -> dict[str, Any]:
    """A config's `id2label` and `label2id`."""
    names = ["O", *(f"{prefix}-{name}" for name in types for prefix in "BIS")]
    return {"id2label": dict(enumerate(names)), "label2id": {name: tag for tag, name in enumerate(names)}}


def spans_to_tags(spans: Iterable[Span], length: int, types: Sequence[str]) -> list[int]:
    """Tag a piece whose spans do not overlap."""
    tags = [0] * length
    for start, end, label in spans:
        begin = 3 * types.index(label) + 1
        if end - start == 1:
            tags[start] = begin + 2
        else:
            tags[start:end] = [begin] + [begin + 1] * (end - start - 1)
    return tags


def layered_tags(spans: Iterable[Span], length: int, types: Sequence[str]) -> list[list[int]]:
    """The tags of the outer spans, then as many more layers of tags as the others need."""
    layers: list[list[int]] = []
    left = set(spans)
    while left or not layers:
        layer = without_overlaps(left)
        layers.append(spans_to_tags(layer, length, types))
        left.difference_update(layer)
    return layers
