"""Two indexes over a memory's token ids: its labelled mentions, and its character n-grams.

Both are built from the memory when first needed and never stored, so erased text cannot linger in them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from .tags_amn import span_bounds, type_of
from .trie_amn import Trie, ranges

NOTHING_HIDDEN = np.empty((0, 2), dtype=np.int64)
NUM_MATCH_FEATURES = 8
# These two bound the work for one piece, whatever the memory's size.
_MAX_EXAMPLES = 64
_MAX_POSTINGS = 100


def visible(rows: np.ndarray, hidden: np.ndarray) -> np.ndarray:
    """Which rows lie in none of the (ranges, 2) hidden ranges."""
    return np.all((rows[:, None] < hidden[:, 0]) | (rows[:, None] >= hidden[:, 1]), axis=1)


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
    """Every occurrence of every string that the memory labels somewhere, with how it is labelled there."""

    def __init__(self, token_ids: np.ndarray, tags: np.ndarray, offsets: np.ndarray) -> None:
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
        # Sorted by word, use and row, so that a count over any range of rows is two binary searches.
        self._occurrences = np.sort(self._first_key(words, uses) + row_at[at])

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

    def examples(self, word: np.ndarray, kind: np.ndarray, hidden: np.ndarray) -> np.ndarray:
        """Some rows that label the word with that type."""
        key = self._first_key(word, kind)
        if not len(hidden):
            first, last = self._occurrences.searchsorted([key, key + self._num_rows])
            return self._occurrences[first : min(last, first + _MAX_EXAMPLES)] - key
        edges = np.concatenate([[0], hidden[np.lexsort(hidden.T[::-1])].ravel(), [self._num_rows]])
        first, last = self._occurrences.searchsorted(key + edges).reshape(-1, 2).T
        return self._occurrences[ranges(first, (last - first).clip(0, _MAX_EXAMPLES))] - key

    def align(self, matches: Matches, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Pair the characters of each match with those of the same labelled mention among the flat `positions`.

        Returns:
            For each pair: its place in the piece, its place in `positions`, and the match's features.
        """
        match, place = np.nonzero(matches.words[:, None] == np.where(positions >= 0, self._word_at[positions], -1))
        lengths = matches.lengths[match]
        features = matches.features(match, self._types[positions[place]])
        return ranges(matches.starts[match], lengths), ranges(place, lengths), np.repeat(features, lengths, axis=0)


class NgramIndex:
    """TF-IDF over character 2- and 3-grams. A gram inside an entity counts double, to find parts of names."""

    def __init__(self, token_ids: np.ndarray, tags: np.ndarray, offsets: np.ndarray) -> None:
        num_rows = len(offsets) - 1
        row_at = np.repeat(np.arange(num_rows, dtype=np.int32), np.diff(offsets))
        grams, first, last = _grams(token_ids)
        order = np.flatnonzero(row_at[first] == row_at[last])
        order = order[np.argsort(grams[order], kind="stable")]
        grams, rows, named = grams[order], row_at[first[order]], (tags[first[order]] > 0) & (tags[last[order]] > 0)
        new_gram = np.diff(grams, prepend=-1) != 0
        distinct = new_gram | (np.diff(rows, prepend=-1) != 0)
        self._grams, self._rows = grams[new_gram], rows[distinct]
        self._bounds = np.append(np.flatnonzero(new_gram[distinct]), len(self._rows))
        frequency = np.diff(self._bounds)
        squared_idf = np.repeat(np.log((num_rows + 1) / frequency) ** 2, frequency)
        norms = np.sqrt(np.bincount(self._rows, squared_idf, num_rows))
        self._weights = (squared_idf * (1 + named[distinct]) / norms[self._rows]).astype(np.float32)

    def similar(self, token_ids: np.ndarray, hidden: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows that share a gram with the piece, ascending, and their similarity."""
        grams = np.unique(_grams(token_ids)[0])
        first = self._bounds[self._grams.searchsorted(grams)]
        last = self._bounds[self._grams.searchsorted(grams, side="right")]
        postings = ranges(first, (last - first).clip(max=_MAX_POSTINGS))
        rows, slots = np.unique(self._rows[postings], return_inverse=True)
        shown = visible(rows, hidden)
        return rows[shown], np.bincount(slots, self._weights[postings])[shown]


def _grams(token_ids: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A code for each 2- and 3-gram, with its first and last position."""
    symbols, at = token_ids.astype(np.int64) + 1, np.arange(len(token_ids), dtype=np.int32)
    pairs = symbols[:-1] << 21 | symbols[1:]
    triples = pairs[:-1] << 21 | symbols[2:]
    return np.concatenate([pairs, triples]), np.concatenate([at[:-1], at[:-2]]), np.concatenate([at[1:], at[2:]])
