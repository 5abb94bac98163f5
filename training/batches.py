"""Length-bucketed batches that depend only on the seed and the epoch, so that a run can resume anywhere."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence

from amn_ner.configuration_amn import AMNConfig
from amn_ner.memory.arrays import padded
from amn_ner.text.tags import IGNORED

_BATCHES_SORTED_TOGETHER = 50
_REPLAYED_FOR_EACH_NEW = 3


@dataclass(frozen=True)
class Epochs:
    """An epoch is every new row and a fresh sample of the `num_old` rows before them, which a model already knew."""

    lengths: np.ndarray
    num_old: int
    batch_size: int
    seed: int

    @property
    def num_replayed(self) -> int:
        return min(self.num_old, _REPLAYED_FOR_EACH_NEW * (len(self.lengths) - self.num_old))

    @property
    def num_steps(self) -> int:
        return math.ceil((len(self.lengths) - self.num_old + self.num_replayed) / self.batch_size)

    def batches(self, epoch: int) -> list[np.ndarray]:
        generator, size = np.random.default_rng([self.seed, epoch]), self.batch_size
        replayed = generator.permutation(self.num_old)[: self.num_replayed]
        order = generator.permutation(np.concatenate([replayed, np.arange(self.num_old, len(self.lengths))]))
        pool_size, batches = size * _BATCHES_SORTED_TOGETHER, []
        for pool in np.split(order, range(pool_size, len(order), pool_size)):
            batches += np.split(pool[np.argsort(self.lengths[pool], kind="stable")], range(size, len(pool), size))
        return [batches[index] for index in generator.permutation(len(batches))]


def _padded(rows: list[list[int]], value: int) -> torch.Tensor:
    return pad_sequence([torch.tensor(row) for row in rows], batch_first=True, padding_value=value)


def model_inputs(token_ids: list[list[int]], config: AMNConfig) -> dict[str, torch.Tensor]:
    return dict(zip(("input_ids", "attention_mask"), map(torch.from_numpy, padded(token_ids, config)), strict=True))


def collate(columns: Mapping[str, Any], config: AMNConfig) -> dict[str, torch.Tensor]:
    batch = {
        **model_inputs(columns["token_ids"], config),
        "labels": _padded([[IGNORED, *tags, IGNORED] for tags in columns["tags"]], IGNORED),
        "row_ids": _padded(columns["row_ids"], -1),
        **{name: torch.tensor(columns[name]) for name in ("memory_ids", "unmarked_tags") if name in columns},
    }
    if "spans" in columns:
        in_tokens = [
            torch.tensor(row or [0.0] * 4).view(-1, 4) + torch.tensor([1, 1, 0, 0]) for row in columns["spans"]
        ]
        batch["spans"] = pad_sequence(in_tokens, batch_first=True)
    return batch
