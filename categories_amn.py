"""The paper's category distance: a classifier of the types in a piece, and how far each memory row is from them."""

import numpy as np
import torch
from torch import Tensor, nn

from .configuration_amn import AMNConfig
from .encoders_amn import build_encoder


class TypeClassifier(nn.Module):
    """A multi-label classifier with an encoder of its own. A type's score is the highest that a token gives it."""

    def __init__(self, config: AMNConfig) -> None:
        super().__init__()
        self.special_tokens = config.cls_token_id, config.sep_token_id
        self.encoder = build_encoder(config)
        self.output = nn.Linear(config.encoder_config.hidden_size, len(config.types))

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        """(batch, types) logits."""
        scores = self.output(self.encoder(input_ids=input_ids, attention_mask=attention_mask).last_hidden_state)
        return scores.float().masked_fill(attention_mask[..., None] == 0, -torch.inf).amax(1)

    @torch.no_grad()
    def predict(self, token_ids: np.ndarray) -> np.ndarray:
        """(types,) whether a piece holds each type."""
        first, last = self.special_tokens
        input_ids = torch.tensor([[first, *token_ids, last]], device=self.output.weight.device)
        return (self.eval()(input_ids, torch.ones_like(input_ids))[0] > 0).cpu().numpy()


def category_distances(wanted: np.ndarray, held: np.ndarray) -> np.ndarray:
    """Whole numbers that order the (rows, types) `held` by fewest wanted types missing, then by fewest types."""
    return (wanted & ~held).sum(1) * (len(wanted) + 1) + held.sum(1)
