"""A text goes through once: cut, encode, read the memory, decode, explain."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..memory.arrays import padded
from ..memory.corrections import Corrections, Taught, check_correction
from ..memory.memory import Memory
from ..memory.mentions import Matches
from ..memory.retrieval import Retriever
from ..text.errors import UserError
from ..text.pieces import Piece, cut
from ..text.records import Span, as_records, as_spans, check_text, without_overlaps
from ..text.settings import Settings
from .backend import Backend
from .decoding import Lattice, Segment, select
from .evidence import from_lessons, from_sentences, from_sources

Entity = dict[str, Any]


class Found(NamedTuple):
    score: float
    evidence: list[dict[str, Any]]


class Encoded(NamedTuple):
    """A batch of pieces after the network."""

    pieces: Sequence[str]
    emissions: list[np.ndarray]  # (length, tags) for each
    matches: list[Matches]
    rows: np.ndarray | None  # (batch, n) the sentences that each read
    attention: np.ndarray | None  # (batch, longest piece, n, row length)


@dataclass(frozen=True)
class Tagger:
    """A network with a memory. Teaching returns another tagger on the same network.

    Attributes:
        tokenize: Gives each text's token ids, one for each character.
    """

    settings: Settings
    tokenize: Callable[[list[str]], list[list[int]]]
    backend: Backend
    memory: Memory

    def tag(self, texts: Sequence[str], explain: bool = False, batch_size: int | None = None) -> list[list[Entity]]:
        """Each text's entities in order, as `{"entity_group", "score", "word", "start", "end", "evidence"?}`."""
        for text in texts:
            check_text(text)
        results: list[dict[Span, Found]] = [{} for _ in texts]
        for batch in self._batches(texts, batch_size):
            encoded = self.encode([texts[index][piece.start : piece.end] for index, piece in batch])
            for (index, piece), found in zip(batch, self.decode(encoded, explain), strict=True):
                moved = {span.shifted(piece.start): value for span, value in found.items()}
                results[index].update({span: value for span, value in moved.items() if piece.owns(span)})
        return [
            _entities(text, self._settled(text, found), explain) for text, found in zip(texts, results, strict=True)
        ]

    def cut(self, text: str) -> list[Piece]:
        return cut(text, self.settings.max_length, self.settings.overlap, self.settings.sentence_ends)

    def _batches(self, texts: Sequence[str], batch_size: int | None) -> Iterator[list[tuple[int, Piece]]]:
        """Pieces of like length, each with the number of its text."""
        pieces = [(index, piece) for index, text in enumerate(texts) for piece in self.cut(text)]
        pieces.sort(key=lambda item: item[1].start - item[1].end)
        first, (most_pieces, most_tokens) = 0, self.backend.batch_limits
        while first < len(pieces):
            longest = pieces[first][1].end - pieces[first][1].start
            size = batch_size or min(max(most_tokens // (longest + 2), 1), most_pieces)
            yield pieces[first : first + size]
            first += size

    def encode(self, pieces: Sequence[str], rows: np.ndarray | None = None) -> Encoded:
        """Run the network on a batch, with the given rows of the memory or with those that it retrieves."""
        token_ids = self.tokenize(list(pieces))
        if list(map(len, token_ids)) != list(map(len, pieces)):
            raise UserError("the tokenizer must give one token for each character; use the model's own")
        input_ids, mask = padded(token_ids, self.settings)
        retriever = Retriever(self.settings, self.memory.sentences, self.backend.predict_types)
        reading = retriever.read(input_ids, mask, pieces, rows) if self.settings.has_memory else None
        scores = self.backend.run(input_ids, mask, reading)
        emissions = [one[1 : len(piece) + 1] for piece, one in zip(pieces, scores.emissions, strict=True)]
        if reading is None or scores.attention is None:
            return Encoded(pieces, emissions, [], None, None)
        return Encoded(pieces, emissions, reading.matches, reading.rows, scores.attention[:, 1:-1])

    def decode(self, encoded: Encoded, explain: bool = False) -> list[dict[Span, Found]]:
        """Each piece's entities, with offsets into the piece."""
        settings, transitions, sentences = self.settings, self.backend.transitions, self.memory.sentences
        types = settings.types

        def spans(path: list[Segment]) -> list[Span]:
            return [Span(start, end, types[kind]) for start, end, kind in path]

        def uses(string: str, label: str) -> tuple[int, int]:
            return sentences.uses(string, types.index(label))

        paths = select(settings, transitions, encoded.emissions, encoded.matches)
        unaided = list(map(spans, paths))
        lessons = [self.memory.lessons.lessons_in(*pair, uses) for pair in zip(encoded.pieces, unaided, strict=True)]
        bonuses = [
            {(start, end, types.index(label)): lesson.bonus for (start, end, label), lesson in found.items()}
            for found in lessons
        ]
        if any(lessons):
            paths = select(settings, transitions, encoded.emissions, encoded.matches, bonuses)
        scores = Lattice(encoded.emissions, transitions, bonuses, settings.temperature).probabilities(paths)

        def evidence(row: int, span: Span) -> list[dict[str, Any]]:
            items = from_lessons(span, lessons[row], unaided[row])
            if encoded.rows is not None and encoded.attention is not None:
                items += from_sentences(
                    sentences, types, encoded.rows[row], encoded.attention[row, span.start : span.end]
                )
            return items

        return [
            {
                span: Found(score, evidence(row, span) if explain else [])
                for span, score in zip(spans(path), scores[row], strict=True)
            }
            for row, path in enumerate(paths)
        ]

    def _settled(self, text: str, found: Mapping[Span, Found]) -> dict[Span, Found]:
        """Taught texts and rules come before the network."""
        dictated, settled = self.memory.corrections.dictated(text)
        # Neighbouring windows may disagree about an entity's extent.
        free = without_overlaps(span for span in found if settled.isdisjoint(range(span.start, span.end)))
        return {span: found[span] for span in free} | {
            span: Found(1.0, from_sources([source])) for span, source in dictated.items()
        }

    def attention(self, text: str, start: int, end: int) -> tuple[str, str, np.ndarray] | None:
        """A span's piece, the memory sentence that the span read most, and the (piece, sentence) attention weights."""
        for piece in filter(lambda piece: piece.owns(Span(start, end, "")), self.cut(text)):
            encoded = self.encode([text[piece.start : piece.end]])
            if encoded.rows is not None and encoded.attention is not None and encoded.rows.max() >= 0:
                weights = encoded.attention[0]
                slot = weights[max(start - piece.start, 0) : end - piece.start].sum((0, 2)).argmax()
                sentence = self.memory.sentences.text(int(encoded.rows[0, slot]))
                return encoded.pieces[0], sentence, weights[:, slot, : len(sentence)]
        return None

    def remember(self, records: Any, always: bool = False) -> "Tagger":
        """See `AMNPipeline.remember`."""
        texts, rules = [], {}
        for record in as_records(records):
            as_rule = always or record.always
            check_correction(record, self.settings.types, as_rule)
            if as_rule:
                rules.update({record.text[start:end]: label for start, end, label in record.spans})
            else:
                texts.append(record)
        # Lessons compare with the uncorrected model, so that they do not depend on the order of teaching.
        unaided = self._with(Corrections()).tag([record.text for record in texts])
        taught = [Taught(record, tuple(as_spans(found))) for record, found in zip(texts, unaided, strict=True)]
        return self._with(self.memory.corrections.adding(taught, rules))

    def _with(self, corrections: Corrections) -> "Tagger":
        return replace(self, memory=replace(self.memory, corrections=corrections))


def _entities(text: str, found: Mapping[Span, Found], explain: bool) -> list[Entity]:
    return [
        {"entity_group": label, "score": score, "word": text[start:end], "start": start, "end": end}
        | ({"evidence": evidence} if explain else {})
        for (start, end, label), (score, evidence) in sorted(found.items())
    ]
