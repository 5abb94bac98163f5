"""All that a model remembers, as one value."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

from ..text.records import Record
from .corrections import Corrections
from .lessons import Lessons
from .sentences import Sentences


@dataclass(frozen=True, eq=False)
class Memory:
    """Teaching and erasing return a new one, so threads and visitors need no lock and no copy of the model."""

    sentences: Sentences
    corrections: Corrections = field(default_factory=Corrections)

    @cached_property
    def lessons(self) -> Lessons:
        return Lessons(self.corrections.taught)

    def without(self, records: Iterable[Record], training: bool) -> tuple["Memory", list[str]]:
        """Without the corrections that the records name, and the texts that matched nothing.

        Args:
            training: Also without every sentence and correction in which one of the texts occurs.
        """
        texts, names, rows, unmatched = set(), set(), set(), []
        for record in records:
            named, held = [self.corrections.named_by(record)], []
            if training and record.text.strip():
                named.append(self.corrections.holding(record.text))
                held = self.sentences.rows_holding(record.text)
            for named_texts, named_rules in named:
                texts |= named_texts
                names |= named_rules
            rows.update(held)
            if not held and not any(map(any, named)):
                unmatched.append(record.text)
        sentences = self.sentences.without(rows) if rows else self.sentences
        return replace(self, sentences=sentences, corrections=self.corrections.without(texts, names)), unmatched

    def emptied(self) -> "Memory":
        return Memory(self.sentences.without(range(len(self.sentences))))
