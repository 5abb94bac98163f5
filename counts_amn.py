"""How the whole memory tags each character in each of its short contexts, and a small tagger that reads only that."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn

from .trie_amn import ranges

_LONGEST_GRAM = 4
NUM_CONTEXTS = _LONGEST_GRAM * (_LONGEST_GRAM + 1) // 2  # a character has n places in a gram of n
_TAG_MASK = np.uint64(0xFFFF)
_MIXER = np.uint64(0x9E3779B97F4A7C15)


class TagCounts:
    """Built from the memory when first needed and never stored.

    A key is a 48-bit hash of a context followed by a 16-bit tag, so one context's tags lie together when sorted.
    """

    def __init__(self, token_ids: np.ndarray, tags: np.ndarray, offsets: np.ndarray) -> None:
        self._token_ids, self._tags, self._lengths = token_ids, tags, np.diff(offsets)
        self._keys, counts = np.unique(self._all_keys(), return_counts=True)
        self._counts = counts.astype(np.int32)

    def _all_keys(self) -> np.ndarray:
        return _contexts(self._token_ids, self._lengths) | self._tags.astype(np.uint64)[:, None]

    @cached_property
    def _occurrences(self) -> np.ndarray:
        """Sorted by key and row, so that training can take away a range of rows with two binary searches."""
        rows = np.repeat(np.arange(len(self._lengths)), self._lengths * NUM_CONTEXTS)
        return np.sort(np.unique(self._all_keys().ravel(), return_inverse=True)[1] * len(self._lengths) + rows)

    def __call__(self, token_ids: np.ndarray, hidden: np.ndarray, num_tags: int) -> np.ndarray:
        """(length, NUM_CONTEXTS, tags): the counts for a piece, without the (ranges, 2) hidden rows."""
        contexts, slots = np.unique(_contexts(token_ids, np.array([len(token_ids)])), return_inverse=True)
        first = self._keys.searchsorted(contexts)
        widths = self._keys.searchsorted(contexts | _TAG_MASK, side="right") - first
        entries = ranges(first, widths)
        found = self._counts[entries]
        if len(hidden):
            bounds = self._occurrences.searchsorted(entries[:, None, None] * len(self._lengths) + hidden)
            found = found - np.diff(bounds).sum((1, 2))
        counts = np.zeros((len(contexts), num_tags), np.float32)
        counts[np.repeat(np.arange(len(contexts)), widths), self._keys[entries] & _TAG_MASK] = found
        return counts[slots.reshape(-1, NUM_CONTEXTS)]


def _contexts(token_ids: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """(characters, NUM_CONTEXTS) hashes for pieces laid end to end. Beyond a piece's ends lies the symbol 0."""
    gap = _LONGEST_GRAM - 1
    at = np.arange(len(token_ids)) + gap * np.repeat(np.arange(1, len(lengths) + 1), lengths)
    symbols = np.zeros(len(token_ids) + gap * (len(lengths) + 1), np.uint64)
    symbols[at] = token_ids + 1
    grams, contexts = np.ones(len(symbols) + 1, np.uint64), []
    for size in range(1, _LONGEST_GRAM + 1):
        grams = _mixed(grams[:-1] + symbols[size - 1 :])
        contexts += [_mixed(grams[at - place] + np.uint64(place)) for place in range(size)]
    return np.stack(contexts, axis=1) & ~_TAG_MASK


def _mixed(values: np.ndarray) -> np.ndarray:
    values = values * _MIXER
    return values ^ values >> np.uint64(32)


class CountTagger(nn.Module):
    """Dilated convolutions over the counts. It sees no characters, so it can learn only how far to trust the memory."""

    def __init__(self, num_tags: int, width: int) -> None:
        super().__init__()
        # A convolution, so that the tags are an axis of the weights, to which a new type can be added.
        self.input = nn.Conv1d(num_tags + 1, width, NUM_CONTEXTS)
        self.layers = nn.ModuleList(nn.Conv1d(width, width, 3, padding=step, dilation=step) for step in (1, 2, 4))
        self.output = nn.Linear(width, num_tags)

    def forward(self, counts: Tensor, is_text: Tensor) -> Tensor:
        """(batch, length, tags) emission scores for (batch, length, NUM_CONTEXTS, tags) counts."""
        totals = counts.sum(-1, keepdim=True)
        features = torch.cat([totals.log1p() / 5, (counts / (totals + 1)).sqrt()], dim=-1).to(self.input.weight)
        states = nn.functional.linear(features.mT.flatten(2), self.input.weight.flatten(1), self.input.bias).relu().mT
        for layer in self.layers:
            states = states + layer(states * is_text[:, None]).relu()
        return self.output(states.mT)
