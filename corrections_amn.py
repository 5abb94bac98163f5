"""What a user has taught a model since its training: labelled texts, the lessons in them, and hard rules."""

import json
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from .configuration_amn import check_format_version
from .records_amn import Record, Span, UserError, without_overlaps
from .trie_amn import Trie, code_points

CORRECTIONS_FILE = "corrections.json"
# Apart from the checkpoint's, since an older checkpoint's own code must read what a newer release teaches it.
_FORMAT_VERSION = 1
MISS_BONUS = 5.0
FALSE_PENALTY = 0.2
MEMORY_POWER = 0.3
# Noisy labels can give a string this many misses. More are a decision.
_CHANCE_MISSES = 3
# A shorter text may well be part of a longer name, so it is recognised only between punctuation or spaces.
_MIN_EMBEDDED_LENGTH = 6


class Taught(NamedTuple):
    """A labelled text, and what the model found in it unaided."""

    record: Record
    predicted: tuple[Span, ...]


class Source(NamedTuple):
    """A span of a correction's own text. The label is O where the model was wrong to find an entity."""

    text: str
    span: Span


class Lesson(NamedTuple):
    bonus: float
    sources: list[Source]


class _Mistakes(NamedTuple):
    """Where the model missed a string as a type and wrongly found it, and the share of taught uses with that type."""

    missed: list[Source]
    false: list[Source]
    share: float

    def lesson(self, length: int, inside_longer_entity: bool, labelled: int, held: int) -> Lesson:
        """Labels are noisy, so a lone mistake counts for little where much speaks against it. Several overrule that.

        Args:
            labelled: How often the memory labels the string so, of the `held` times that it holds it.
        """
        misses = len(self.missed)
        agreement = min((labelled + misses**3) / max(held + misses**3, 1), 1)
        weight = max(misses * self.share**0.5 - inside_longer_entity, 0)
        if not inside_longer_entity:
            # The model's own reading scores at every character, so a decision has to as well.
            weight += max(weight - _CHANCE_MISSES, 0) * (length - 1)
        bonus = MISS_BONUS * weight * agreement**MEMORY_POWER
        bonus -= FALSE_PENALTY * (len(self.false) * (1 - self.share)) ** 2
        return Lesson(bonus, self.missed if bonus > 0 else self.false)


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
    """A set of corrections. A change makes a new set, so tagging needs no lock and sets can be kept apart."""

    taught: Mapping[str, Taught] = field(default_factory=dict)
    rules: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Corrections":
        try:
            stored = json.loads(Path(path).read_bytes())
            check_format_version(stored["format_version"], str(path), _FORMAT_VERSION)
            taught = [
                Taught(Record.from_dict(item), tuple(Span(*span) for span in item["predicted"]))
                for item in stored["taught"]
            ]
            return cls({item.record.text: item for item in taught}, dict(stored["rules"]))
        except UserError:
            raise
        except (ValueError, KeyError, TypeError) as error:
            raise UserError(f"{path} is damaged ({error}); restore it, or delete it to drop the corrections") from None

    def save(self, path: str | os.PathLike[str]) -> None:
        stored = {
            "format_version": _FORMAT_VERSION,
            "taught": [{**item.record.to_dict(), "predicted": item.predicted} for item in self.taught.values()],
            "rules": self.rules,
        }
        Path(path).write_text(json.dumps(stored, ensure_ascii=False), encoding="utf-8")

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

    def holding(self, text: str) -> tuple[set[str], set[str]]:
        """The taught texts and the rules in which a text occurs."""
        return {other for other in self.taught if text in other}, {name for name in self.rules if text in name}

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
        for start, end, _ in without_overlaps(self._taught_in(text)):
            taught = self.taught[text[start:end]].record
            entities.update({span.shifted(start): Source(taught.text, span) for span in taught.spans})
            settled.update(range(start, end))
        ruled = (Span(start, start + len(name), self.rules[name]) for start, name in self._rule_finder(text))
        for span in without_overlaps(span for span in ruled if settled.isdisjoint(range(span.start, span.end))):
            entities[span] = Source(text[span.start : span.end], span.shifted(-span.start))
            settled.update(range(span.start, span.end))
        return entities, settled

    def lessons_in(
        self, text: str, unaided: Sequence[Span] = (), uses: Callable[[str, str], tuple[int, int]] = lambda *_: (0, 0)
    ) -> dict[Span, Lesson]:
        """The lessons that bear on a text.

        Args:
            unaided: What the model finds there without them.
            uses: `Memory.uses`, for a string and the name of a type.
        """
        lessons = {}
        for start, string in self._lesson_finder(text):
            end = start + len(string)
            inside = any(one.start <= start and end <= one.end and one[:2] != (start, end) for one in unaided)
            for label, mistakes in self._mistakes[string].items():
                lessons[Span(start, end, label)] = mistakes.lesson(len(string), inside, *uses(string, label))
        return lessons

    def _taught_in(self, text: str) -> Iterator[Span]:
        def is_break(position: int) -> bool:
            return position in (0, len(text)) or not text[position - 1 : position + 1].isalnum()

        for start, opening in self._opening_finder(text):
            for taught in self._by_opening[opening]:
                end = start + len(taught)
                if text.startswith(taught, start) and (
                    len(taught) >= _MIN_EMBEDDED_LENGTH or (is_break(start) and is_break(end))
                ):
                    yield Span(start, end, "")

    @cached_property
    def _mistakes(self) -> dict[str, dict[str, _Mistakes]]:
        """By string and type."""
        labelled: Counter[tuple[str, str]] = Counter()
        missed: dict[tuple[str, str], list[Source]] = defaultdict(list)
        false: dict[tuple[str, str], list[Source]] = defaultdict(list)
        for text, (record, predicted) in self.taught.items():
            labelled.update((text[start:end], label) for start, end, label in record.spans)
            for span in sorted(set(record.spans) - set(predicted)):
                missed[text[span.start : span.end], span.label].append(Source(text, span))
            for span in sorted(set(predicted) - set(record.spans)):
                false[text[span.start : span.end], span.label].append(Source(text, span._replace(label="O")))
        pairs = sorted(missed.keys() | false.keys())
        find = _Finder(string for string, _ in pairs)
        occurrences = Counter(string for text in self.taught for _, string in find(text))
        mistakes: dict[str, dict[str, _Mistakes]] = defaultdict(dict)
        for pair in pairs:
            mistakes[pair[0]][pair[1]] = _Mistakes(missed[pair], false[pair], labelled[pair] / occurrences[pair[0]])
        return mistakes

    @cached_property
    def _by_opening(self) -> dict[str, list[str]]:
        texts = defaultdict(list)
        for text in self.taught:
            texts[text[:16]].append(text)
        return texts

    @cached_property
    def _opening_finder(self) -> "_Finder":
        return _Finder(self._by_opening)

    @cached_property
    def _lesson_finder(self) -> "_Finder":
        return _Finder(self._mistakes)

    @cached_property
    def _rule_finder(self) -> "_Finder":
        return _Finder(self.rules)


class _Finder:
    """Gives the start and the string of every occurrence of some strings in a text."""

    def __init__(self, strings: Iterable[str]) -> None:
        self._strings = list(strings)
        self._trie = Trie.of_strings(self._strings)

    def __call__(self, text: str) -> list[tuple[int, str]]:
        if not self._strings:
            return []
        starts, _, words = self._trie.find(code_points(text))
        return [(start, self._strings[word]) for start, word in zip(starts.tolist(), words.tolist(), strict=True)]
