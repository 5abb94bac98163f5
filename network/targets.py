"""What the heads train toward. `spans` is (batch, spans, 4): first token, end, type's index and probability.

A label has probability 1, a teacher's span has the teacher's, and padding has 0.
"""

import torch
from torch import Tensor, nn


def as_bios(tags: Tensor) -> Tensor:
    """Read a stray I as a B and a lone B as an S, so that labels in IOB2 train too."""
    previous = nn.functional.pad(tags[:, :-1], (1, 0))
    tags = tags - ((tags % 3 == 2) & (previous != tags) & (previous != tags - 1)).long()
    following = nn.functional.pad(tags[:, 1:], (0, 1))
    return tags + 2 * ((tags % 3 == 1) & (following != tags + 1))


def labelled_spans(labels: Tensor) -> Tensor:
    """The `spans` of (batch, length) tags: one slot for each token, filled where an entity begins."""
    tags, steps = as_bios(labels.clamp(min=0)), torch.arange(labels.shape[1], device=labels.device).expand_as(labels)
    closes = nn.functional.pad(tags[:, 1:], (0, 1)) % 3 != 2
    ends = steps.where(closes, labels.shape[1]).flip(1).cummin(1).values.flip(1) + 1
    return torch.stack([steps, ends, (tags - 1).clamp(min=0) // 3, (tags > 0) & (tags % 3 != 2)], dim=-1).float()


def columns(spans: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
    """Each span's piece, first token, last token, type's index and probability."""
    first, end, kind = spans[..., :3].long().unbind(-1)
    piece = torch.arange(len(spans), device=spans.device)[:, None].expand_as(first)
    return piece, first, (end - 1).clamp(min=0), kind, spans[..., 3]


def _shares(spans: Tensor, length: int, num_types: int) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """(batch, length, types) each: how much of an entity begins at a token, covers it, ends there, and is only it."""
    piece, first, last, kind, probability = columns(spans)
    begins, ends, single = (
        spans.new_zeros(len(spans), length, num_types).index_put_((piece, at, kind), value, accumulate=True)
        for at, value in ((first, probability), (last, probability), (first, probability * (first == last)))
    )
    return begins, (begins - ends).cumsum(1) + ends, ends, single


def expected_marks(spans: Tensor, length: int, num_types: int) -> Tensor:
    """(batch, length, 3 * types): first, inside and last, for each type."""
    return torch.stack(_shares(spans, length, num_types)[:3], dim=-1).flatten(2).clamp(0, 1)


def expected_tags(spans: Tensor, length: int, num_types: int) -> Tensor:
    """(batch, length, tags), for spans whose probabilities sum to at most 1 at each token."""
    begins, covers, _, single = _shares(spans, length, num_types)
    named = torch.stack([begins - single, covers - begins, single], dim=-1).flatten(2)
    return torch.cat([1 - named.sum(-1, keepdim=True), named], dim=-1)
