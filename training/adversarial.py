"""The fast gradient method (Miyato et al. 2017): learn each batch again, with the embeddings moved uphill."""

from collections.abc import Iterator

import torch
from torch import nn


def adversarial_passes(embeddings: nn.Embedding, size: float) -> Iterator[bool]:
    """One pass to backpropagate in, and given a `size` a second, with the table moved that far along its gradient.

    It yields whether the table is moved. Every process has the same gradient by then, and so makes the same move.
    """
    yield False
    table = embeddings.weight
    if not size or table.grad is None:
        return
    rows = table.grad.any(1)
    before, uphill = table.data[rows], table.grad[rows]
    table.data[rows] += torch.nan_to_num(size * uphill / uphill.norm())  # float16 may have overflowed
    try:
        yield True
    finally:
        table.data[rows] = before
