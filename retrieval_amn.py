"""Which memory rows a piece gets."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property

import numpy as np

from .categories_amn import category_distances
from .configuration_amn import AMNConfig
from .extras_amn import import_extra
from .lexical_amn import NOTHING_HIDDEN, Matches, MentionIndex, visible
from .memory_amn import Memory
from .records_amn import UserError
from .tags_amn import type_of

_MIN_SHARE = 0.02  # a string labelled so rarely would only take the place of a better example
_POS_TAGGERS = ("rjieba",)


class Retriever:
    """Chooses rows for a piece. The choice never depends on the batch.

    Args:
        predict_types: For `category`: gives the (types,) that a piece's token ids hold.
    """

    def __init__(
        self, config: AMNConfig, memory: Memory, predict_types: Callable[[np.ndarray], np.ndarray] | None = None
    ) -> None:
        self.config, self.memory, self.predict_types = config, memory, predict_types

    def __call__(
        self,
        token_ids: np.ndarray,
        text: str | None = None,
        hidden: np.ndarray = NOTHING_HIDDEN,
        types: np.ndarray | None = None,
    ) -> list[int]:
        """`num_memory` rows, best first and filled up with -1, from outside the (ranges, 2) hidden rows.

        Args:
            types: For `category`: the piece's types, if they are already predicted.
        """
        return self.for_each([token_ids], [text], hidden, types)[0]

    def for_each(
        self,
        pieces: Sequence[np.ndarray],
        texts: Sequence[str | None] | None = None,
        hidden: np.ndarray = NOTHING_HIDDEN,
        types: np.ndarray | None = None,
    ) -> list[list[int]]:
        """The same for several pieces, which is faster than one at a time."""
        kind, count = self.config.retriever, self.config.num_memory
        matches = self._mentions.match(pieces, hidden) if kind == "lexical" and len(self.memory) else []
        chosen = []
        for index, token_ids in enumerate(pieces):
            rows: list[int] = []
            if len(self.memory) and len(token_ids):
                if kind == "lexical":
                    rows = self._lexical(token_ids, matches[index], hidden)
                elif kind == "pos":
                    rows = self._by_pos(texts[index] if texts else None, hidden)
                elif kind == "category":
                    rows = self._by_category(token_ids, hidden, types)
                elif kind == "random":
                    rows = self._random(token_ids, hidden)
            chosen.append((list(dict.fromkeys(rows)) + [-1] * count)[:count])
        return chosen

    @cached_property
    def _mentions(self) -> MentionIndex:
        """Builds the other indexes too. Only one goes to a thread, since RAM that a thread frees is not used again."""
        with ThreadPoolExecutor(1) as pool:
            if self.config.reads_counts:
                pool.submit(lambda: self.memory.tag_counts)
            _ = self.memory.ngrams
            return self.memory.mentions

    def _lexical(self, token_ids: np.ndarray, matches: Matches, hidden: np.ndarray) -> list[int]:
        """One example of each type of each matched mention, then the rows that share the most n-grams.

        Mentions take turns, longest first, each with its most frequent type first.
        """
        rows, similarity = self.memory.ngrams.similar(token_ids, hidden)
        similarity_of = dict(zip(rows.tolist(), similarity.tolist(), strict=True))
        distinct = np.unique(matches.words, return_index=True)[1]
        counts = matches.counts[distinct, :-2]
        match, kind = np.nonzero(counts > _MIN_SHARE * matches.counts[distinct].sum(1, keepdims=True))
        turn = np.argsort(np.argsort(-counts, axis=1, kind="stable"), axis=1)[match, kind]
        order = np.lexsort((distinct[match], -matches.lengths[distinct[match]], turn))[: self.config.num_memory]
        chosen = []
        for word, label in zip(matches.words[distinct[match[order]]], kind[order], strict=True):
            examples = self.memory.mentions.examples(word, label, hidden).tolist()
            chosen.append(max(examples, key=lambda row: similarity_of.get(row, 0.0)))
        return chosen + rows[np.argsort(-similarity, kind="stable")[: self.config.num_memory]].tolist()

    def _by_pos(self, text: str | None, hidden: np.ndarray) -> list[int]:
        """The smallest edit distances between part-of-speech sequences; on a tie, the earlier row."""
        if text is None:
            raise UserError(
                "a model with the pos retriever needs the raw text: tag with "
                "pipeline('token-classification', model=..., trust_remote_code=True), or pass memory_ids"
            )
        rapidfuzz = import_extra("rapidfuzz", "pos")
        distances = rapidfuzz.process.cdist(
            [self._parts_of_speech(text)], self._memory_pos, scorer=rapidfuzz.distance.Levenshtein.distance
        )[0]
        return self._first_visible(np.argsort(distances, kind="stable"), hidden)

    def _parts_of_speech(self, text: str) -> str:
        """One character for each word's tag, since rapidfuzz is fastest on strings."""
        if self.config.pos_tagger not in _POS_TAGGERS:
            raise UserError(f"pos_tagger is {self.config.pos_tagger!r}; choose from {', '.join(_POS_TAGGERS)}")
        words = import_extra(self.config.pos_tagger, "pos").tag(text)
        return "".join(chr(int(tag[:4], 36) % 0x10FFFF) for _, tag in words)

    @cached_property
    def _memory_pos(self) -> list[str]:
        return [self._parts_of_speech(self.memory.text(row)) for row in range(len(self.memory))]

    def _by_category(self, token_ids: np.ndarray, hidden: np.ndarray, types: np.ndarray | None) -> list[int]:
        """Ties are many, and are drawn by lot, seeded by the text. Else a few rows would serve every piece."""
        if types is None:
            assert self.predict_types is not None
            types = self.predict_types(token_ids)
        lots = np.random.default_rng(token_ids.tolist()).random(len(self.memory))
        return self._first_visible(np.argsort(category_distances(types, self.row_types) + lots), hidden)

    @cached_property
    def row_types(self) -> np.ndarray:
        """(rows, types): which types each row holds."""
        memory = self.memory
        held = np.zeros((len(memory), len(self.config.types) + 1), bool)
        held[np.repeat(np.arange(len(memory)), memory.lengths), type_of(memory.tags) + 1] = True
        return held[:, 1:]

    def _random(self, token_ids: np.ndarray, hidden: np.ndarray) -> list[int]:
        generator = np.random.default_rng(token_ids.tolist())
        return self._first_visible(generator.choice(len(self.memory), self._enough(hidden), replace=False), hidden)

    def _enough(self, hidden: np.ndarray) -> int:
        return min(len(self.memory), self.config.num_memory + int(np.diff(hidden).sum()))

    def _first_visible(self, rows: np.ndarray, hidden: np.ndarray) -> list[int]:
        rows = rows[: self._enough(hidden)]
        return rows[visible(rows, hidden)].tolist()
