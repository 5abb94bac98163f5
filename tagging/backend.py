"""What the tagger needs of a network, whatever runs it."""

from typing import NamedTuple, Protocol

import numpy as np

from ..memory.kernel import Layers
from ..memory.retrieval import Reading
from .decoding import Transitions


class Scores(NamedTuple):
    """A network's answer for a batch, special tokens and padding included."""

    emissions: np.ndarray | None  # (batch, length, tags), from a trained head
    attention: np.ndarray | None  # (batch, length, rows, row length)
    layers: Layers | None  # (batch, length, layers, width) each, if asked for


class Backend(Protocol):
    @property
    def batch_limits(self) -> tuple[int, int]:
        """The most pieces and tokens to run at once."""

    @property
    def transitions(self) -> Transitions: ...

    def predict_types(self, token_ids: np.ndarray) -> np.ndarray:
        """For the `category` retriever: (types,) whether a piece holds each."""

    def run(self, input_ids: np.ndarray, mask: np.ndarray, reading: Reading | None, with_layers: bool) -> Scores: ...
