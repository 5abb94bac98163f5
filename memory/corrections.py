"""What a user has taught a model since its training: labelled texts and hard rules."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

from ..text.comparing import Erasure, folded, stands_alone
from ..text.errors import UserError
from ..text.records import Record, Span, without_overlaps
from .trie import Finder


class Taught(NamedTuple):
    """A labelled text, and what the model found in it unaided."""

    record: Record
    predicted: tuple[Span, ...]


class Source(NamedTuple):
    """A span of a correction's own text. The label is O where the model was wrong to find an entity."""

    text: str
    span: Span


def check_correction(record: Record, types: Sequence[str], as_rule: bool) -> None:
    where = record.where or repr(record.text[:30])
    if not record.labelled:
        raise UserError(f'{where}: a correction needs "entities"; give an empty list to teach that there are none')
    if not record.text.strip():
        raise UserError(f"{where}: a correction needs a text")
    if as_rule and not record.spans:
        raise UserError(f"{where}: the text has no entity to make a rule of; teach it as an ordinary correction")
    for span in record.spans:
        if span.label not in types:
            raise UserError(
                f"{record.place_of(span) or where}: the model has no type {span.label!r}, only {', '.join(types)}; "
                "a new type needs training"
            )
    for left, right in pairwise(record.spans):
        if left.overlaps(right):
            raise UserError(
                f"{record.place_of(right) or where}: the spans {left.start}-{left.end} and {right.start}-{right.end} "
                "overlap, and the model gives no nested entities; keep one"
            )


@dataclass(frozen=True, eq=False)
class Corrections:
    """A set of corrections. A change makes a new set."""

    taught: Mapping[str, Taught] = field(default_factory=dict)
    rules: Mapping[str, str] = field(default_factory=dict)

    def as_records(self) -> list[dict[str, Any]]:
        return [item.record.to_dict() for item in self.taught.values()] + [
            Record(name, (Span(0, len(name), label),), always=True).to_dict() for name, label in self.rules.items()
        ]

    def adding(self, taught: Iterable[Taught], rules: Mapping[str, str]) -> "Corrections":
        return Corrections({**self.taught, **{item.record.text: item for item in taught}}, {**self.rules, **rules})

    def named_by(self, record: Record) -> tuple[set[str], set[str]]:
        """The taught text that a record names or, failing that, the rules made from its text or its entities."""
        if record.text in self.taught:
            return {record.text}, set()
        names = {
            name for span in record.spans if self.rules.get(name := record.text[span.start : span.end]) == span.label
        }
        return set(), names | ({record.text} & self.rules.keys())

    def erased_by(self, erasure: Erasure) -> tuple[set[str], set[str]]:
        """The taught texts that hold a text, also in their id, or that it holds; and the rules that hold it."""
        texts, names = self._folded
        return (
            {
                text
                for text, key, identity in texts
                if erasure.key in key or erasure.key in identity or erasure.holds(key)
            },
            {name for name, key in names if erasure.key in key},
        )

    def has_text(self, text: str) -> bool:
        return folded(text) in self._folded_texts

    @cached_property
    def _folded(self) -> tuple[list[tuple[str, str, str]], list[tuple[str, str]]]:
        ids = ("" if item.record.id is None else str(item.record.id) for item in self.taught.values())
        texts = [(text, folded(text), folded(identity)) for text, identity in zip(self.taught, ids, strict=True)]
        return texts, [(name, folded(name)) for name in self.rules]

    @cached_property
    def _folded_texts(self) -> set[str]:
        return {key for _, key, _ in self._folded[0]}

    def without(self, texts: set[str], names: set[str]) -> "Corrections":
        return Corrections(
            {text: item for text, item in self.taught.items() if text not in texts},
            {name: label for name, label in self.rules.items() if name not in names},
        )

    def dictated(self, text: str) -> tuple[dict[Span, Source], set[int]]:
        """The entities that taught texts and rules fix in a text, and every position that they settle.

        A taught text comes before a rule, and the longer before the shorter.
        """
        entities: dict[Span, Source] = {}
        settled: set[int] = set()
        for start, end, _ in without_overlaps(self.taught_in(text)):
            taught = self.taught[text[start:end]].record
            entities.update({span.shifted(start): Source(taught.text, span) for span in taught.spans})
            settled.update(range(start, end))
        ruled = (Span(start, start + len(name), self.rules[name]) for start, name in self._rule_finder(text))
        for span in without_overlaps(span for span in ruled if settled.isdisjoint(range(span.start, span.end))):
            entities[span] = Source(text[span.start : span.end], span.shifted(-span.start))
            settled.update(range(span.start, span.end))
        return entities, settled

    def taught_in(self, text: str) -> Iterator[Span]:
        """Each place where a taught text stands in a text."""
        for start, opening in self._opening_finder(text):
            for taught in self._by_opening[opening]:
                if text.startswith(taught, start) and stands_alone(text, start, start + len(taught)):
                    yield Span(start, start + len(taught), "")

    @cached_property
    def _by_opening(self) -> dict[str, list[str]]:
        texts = defaultdict(list)
        for text in self.taught:
            texts[text[:16]].append(text)
        return texts

    @cached_property
    def _opening_finder(self) -> Finder:
        return Finder(self._by_opening)

    @cached_property
    def _rule_finder(self) -> Finder:
        return Finder(self.rules)
