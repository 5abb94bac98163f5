"""What the lexical indexes say about a batch, as arrays for the model's layers."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .counts_amn import NUM_CONTEXTS
from .lexical_amn import NOTHING_HIDDEN, NUM_MATCH_FEATURES
from .memory_amn import Memory


@dataclass
class Lookups:
    """A batch before a memory.

    Attributes:
        pieces: Each piece's token ids.
        is_text: (batch, length) where those lie in the model's input.
        hidden: In training, the (ranges, 2) rows that each piece may not see.
    """

    memory: Memory
    pieces: list[np.ndarray]
    is_text: np.ndarray
    hidden: list[np.ndarray] | None

    def groups(self) -> Iterator[tuple[list[np.ndarray], np.ndarray]]:
        """The pieces in order, with those that see the same rows together, since one lookup is cheaper than many."""
        if self.hidden is None:
            yield self.pieces, NOTHING_HIDDEN
        else:
            yield from (([piece], hidden) for piece, hidden in zip(self.pieces, self.hidden, strict=True))

    def aligned(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The `cells` and `features` of `Aligned`, for the retrieved (batch, rows, row length) positions."""
        cells, features = [np.empty((3, 0), np.int64)], [np.empty((0, NUM_MATCH_FEATURES))]
        groups = self.groups() if len(self.memory) else ()
        for index, matches in enumerate(one for group in groups for one in self.memory.mentions.match(*group)):
            here, there, values = self.memory.mentions.align(matches, positions[index].ravel())
            cells.append(np.stack([np.full_like(here, index), np.flatnonzero(self.is_text[index])[here], there]))
            features.append(values)
        return np.concatenate(cells, axis=1), np.concatenate(features)

    def counts(self, num_tags: int) -> np.ndarray:
        """(batch, length, NUM_CONTEXTS, tags)."""
        counts = np.zeros((*self.is_text.shape, NUM_CONTEXTS, num_tags), np.float32)
        counts[self.is_text] = np.concatenate([self.memory.tag_counts(*group, num_tags) for group in self.groups()])
        return counts
