"""An index of the strings that the sentences label, and of how often they label each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from .arrays import ranges, span_bounds, type_of, visible
from .trie import Trie

NUM_MATCH_FEATURES = 8


@dataclass(frozen=True, eq=False)
class Matches:
    """The memory's mentions that occur in a piece.

    `counts` is (matches, types + 2): how often the memory labels the string with each type, holds it inside a
    longer entity, and holds it otherwise.
    """

    starts: np.ndarray
    lengths: np.ndarray
    words: np.ndarray
    counts: np.ndarray

    def features(self, match: np.ndarray, kind: np.ndarray) -> np.ndarray:
        """(pairs, NUM_MATCH_FEATURES): how far to trust each match as that type. The first is the type's share."""
        labelled, total = self.counts[:, :-2].sum(1), self.counts.sum(1) + 1
        ends = self.starts + self.lengths
        overlapping = (self.starts[:, None] < ends) & (self.starts < ends[:, None])
        rival = ((overlapping & (self.lengths > self.lengths[:, None])) * labelled / total).max(1, initial=0)
        same = self.counts[match, kind]
        counts = np.stack([same, labelled[match] - same, self.counts[match, -2], self.counts[match, -1]])
        lengths = self.lengths[match]
        return np.stack(
            [same / total[match], rival[match], np.log(lengths) / 2, lengths == 1, *np.log1p(counts) / 3], 1
        )


class MentionIndex:
    """Every occurrence of every string that the memory labels somewhere, with how it is labelled there.

    Args:
        first_rows: For the index of each type that was added later, the first row that was labelled for it.

    Attributes:
        unjudged: The positions of strings that are bare only because their row is older than their type.
    """

    def __init__(
        self, token_ids: np.ndarray, tags: np.ndarray, offsets: np.ndarray, first_rows: Mapping[int, int]
    ) -> None:
        starts, ends = span_bounds(tags)
        self._trie = Trie(token_ids, starts, ends - starts)
        self._types = type_of(tags)
        self._word_at = np.full(len(tags), -1, np.int32)
        self._word_at[starts] = self._trie.words
        self._num_rows = len(offsets) - 1
        self._num_uses = int(self._types.max(initial=-1)) + 3

        row_at = np.repeat(np.arange(self._num_rows), np.diff(offsets))
        entity_end = np.zeros(len(tags), np.int64)
        entity_end[ranges(starts, ends - starts)] = np.repeat(ends, ends - starts)
        at, lengths, words = self._trie.find(token_ids, offsets[row_at + 1])
        otherwise = np.where(at + lengths <= entity_end[at], self._num_uses - 2, self._num_uses - 1)
        uses = np.where(self._word_at[at] == words, self._types[at], otherwise)
        judged_from = np.full(len(starts), self._num_rows)
        np.minimum.at(judged_from, self._trie.words, [first_rows.get(kind, 0) for kind in self._types[starts].tolist()])
        early = row_at[at] < judged_from[words]
        self.unjudged = np.intersect1d(ranges(at[early], lengths[early]), np.flatnonzero(tags == 0))
        # Sorted by word, use and row, so that a count over any range of rows is two binary searches.
        self._occurrences = np.sort((self._first_key(words, uses) + row_at[at])[~early])

    def _first_key(self, words: np.ndarray, uses: np.ndarray) -> np.ndarray:
        return (words * self._num_uses + uses) * self._num_rows

    def match(self, pieces: Sequence[np.ndarray], hidden: np.ndarray) -> list[Matches]:
        """Each piece's matches, shortest first, counted without the (ranges, 2) hidden rows."""
        offsets = np.cumsum([0, *map(len, pieces)])
        piece_at = np.repeat(np.arange(len(pieces)), np.diff(offsets))
        found = self._trie.find(np.concatenate(pieces), offsets[piece_at + 1])
        keys = self._first_key(found.words[:, None], np.arange(self._num_uses))
        row_ranges = np.concatenate([[[0, self._num_rows]], hidden])
        within = np.diff(self._occurrences.searchsorted(keys[..., None, None] + row_ranges))[..., 0]
        counts = within[..., 0] - within[..., 1:].sum(-1)
        kept = np.flatnonzero(counts[:, :-2].any(1))
        kept = kept[np.argsort(piece_at[found.starts[kept]], kind="stable")]
        owners = piece_at[found.starts[kept]]
        columns = found.starts[kept] - offsets[owners], found.lengths[kept], found.words[kept], counts[kept]
        bounds = owners.searchsorted(np.arange(len(offsets))).tolist()
        return [Matches(*(column[first:last] for column in columns)) for first, last in pairwise(bounds)]

    def example(self, word: np.ndarray, kind: np.ndarray, preferred: np.ndarray, hidden: np.ndarray) -> int:
        """The first of the preferred rows that labels the word with that type, or else the first visible one."""
        key = self._first_key(word, kind)
        first, last = self._occurrences.searchsorted([key, key + self._num_rows])
        keys = self._occurrences[first:last]
        labelling = keys[keys.searchsorted(key + preferred).clip(max=len(keys) - 1)] == key + preferred
        if labelling.any():
            return int(preferred[labelling.argmax()])
        rows = keys[keys.searchsorted(key + np.append(0, hidden[:, 1])).clip(max=len(keys) - 1)] - key
        return int(rows[visible(rows, hidden)].min())

    def align(self, matches: Matches, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Pair the characters of each match with those of the same labelled mention among the flat `positions`.

        Returns:
            For each pair: its place in the piece, its place in `positions`, and the match's features.
        """
        match, place = np.nonzero(matches.words[:, None] == np.where(positions >= 0, self._word_at[positions], -1))
        lengths = matches.lengths[match]
        features = matches.features(match, self._types[positions[place]])
        return ranges(matches.starts[match], lengths), ranges(place, lengths), np.repeat(features, lengths, axis=0)
