"""The pipeline's answers as spans."""

from collections.abc import Iterable, Mapping
from typing import Any

from amn_ner.records_amn import Span


def as_spans(entities: Iterable[Mapping[str, Any]]) -> list[Span]:
    return [Span(entity["start"], entity["end"], entity["entity_group"]) for entity in entities]
