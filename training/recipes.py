"""Named sets of defaults, which flags override."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Recipe:
    """Fields are named after the flags that override them; `config` holds the model settings that have no flag."""

    learning_rate: float
    encoder_layers: int | None = None
    retriever: str = "lexical"
    attention: str = "joint"
    memory_states: str = "cached"
    num_memory: int = 8
    config: dict[str, Any] = field(default_factory=dict)


RECIPES = {
    "base": Recipe(learning_rate=8e-5),
    "small": Recipe(learning_rate=1.5e-4, encoder_layers=4),
    "paper": Recipe(
        learning_rate=8e-5,
        retriever="pos",
        attention="paper",
        memory_states="live",
        num_memory=4,
        config={
            "self_attention_size": None,
            "self_attention_heads": 8,
            "memory_dropout": 0.0,
            "plain_loss_weight": 0.0,
            "count_weight": 0.0,
            "span_threshold": None,
        },
    ),
}
CONTINUED_LEARNING_RATE = 3e-5


def default_batch_size(num_pieces: int) -> int:
    """Small enough for 16 steps an epoch, since a small corpus would else end unlearnt, but from 4 to 32."""
    return min(max(num_pieces // 16, 4), 32)


def default_epochs(num_characters: int) -> int:
    """Enough passes to see about 400,000 characters, but at least 2 and at most 10."""
    return min(max(round(400_000 / num_characters), 2), 10)
