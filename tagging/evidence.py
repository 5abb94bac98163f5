"""What an entity drew on, read from the attention and the corrections that produced it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..memory.arrays import tags_to_spans
from ..memory.corrections import Source
from ..memory.lessons import Lesson
from ..memory.sentences import Sentences
from ..text.records import Span

_MIN_WEIGHT = 0.02


def _item(text: str, span: Span, weight: float, source: str) -> dict[str, Any]:
    return {"text": text, **span._asdict(), "weight": weight, "source": source}


def from_sentences(
    sentences: Sentences, types: Sequence[str], rows: np.ndarray, attention: np.ndarray
) -> list[dict[str, Any]]:
    """The labelled spans that an entity attended to, each weighed by its share of that attention, heaviest first.

    Args:
        rows: (n,) the retrieved rows.
        attention: (the entity's characters, n, row length).
    """
    items = [
        _item(sentences.text(row), span, weight, "training")
        for row, weights in zip(rows, attention.mean(0), strict=True)
        if row >= 0
        for span in tags_to_spans(sentences.tags[sentences.extent(row)], types)
        if (weight := float(weights[span.start : span.end].sum())) >= _MIN_WEIGHT
    ]
    return sorted(items, key=lambda item: -item["weight"])


def from_sources(sources: Sequence[Source]) -> list[dict[str, Any]]:
    return [_item(*source, 1 / len(sources), "correction") for source in sources]


def from_lessons(span: Span, lessons: Mapping[Span, Lesson], unaided: Sequence[Span]) -> list[dict[str, Any]]:
    """The corrections behind an entity that the model would not have found without them."""
    if span in unaided:
        return []
    if span in lessons and lessons[span].bonus > 0:
        return from_sources(lessons[span].sources)
    displaced = [other for other in unaided if other in lessons and lessons[other].bonus < 0 and other.overlaps(span)]
    return from_sources([source for other in displaced for source in lessons[other].sources])
