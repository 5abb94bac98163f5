"""What a taught text says about other texts: a bonus or a penalty for each string that the model got wrong in it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from ..text.records import Span
from .corrections import Source, Taught
from .trie import Finder

# Chosen on a fifth of CLUENER's train that the model had not seen.
MISS_BONUS = 5.0
FALSE_PENALTY = 0.2
MEMORY_POWER = 0.3
# Noisy labels can give a string this many misses. More are a decision.
_CHANCE_MISSES = 3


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


@dataclass(frozen=True, eq=False)
class Lessons:
    taught: Mapping[str, Taught]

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
        find = Finder(string for string, _ in pairs)
        occurrences = Counter(string for text in self.taught for _, string in find(text))
        mistakes: dict[str, dict[str, _Mistakes]] = defaultdict(dict)
        for pair in pairs:
            mistakes[pair[0]][pair[1]] = _Mistakes(missed[pair], false[pair], labelled[pair] / occurrences[pair[0]])
        return mistakes

    @cached_property
    def _lesson_finder(self) -> Finder:
        return Finder(self._mistakes)
