"""AdamW, with a learning rate for each part of the model."""

import torch
from torch import nn

_HEAD_RATE = 1e-3
_COUNT_RATE = 3e-3
# The CRF's transitions and the attention's biases are few, and must move by whole units in a few hundred steps.
_SCORE_RATE = 3e-2
_WEIGHT_DECAY = 0.01


def build_optimizer(model: nn.Module, learning_rate: float) -> torch.optim.Optimizer:
    """`learning_rate` is the encoder's and the self-attention's. The other parts never learn more slowly."""
    groups: dict[tuple[float, float], list[nn.Parameter]] = {}
    for name, parameter in model.named_parameters():
        rate, decay = _HEAD_RATE, _WEIGHT_DECAY if parameter.ndim > 1 else 0.0
        if name.startswith(("encoder.", "self_attention.")):
            rate = learning_rate
        elif name.startswith("count_classifier."):
            rate = _COUNT_RATE
        elif name.startswith(("crf.", "joint_attention.")) and not name.startswith("joint_attention.key."):
            rate, decay = _SCORE_RATE, 0.0
        groups.setdefault((max(rate, learning_rate), decay), []).append(parameter)
    return torch.optim.AdamW(
        [{"params": parameters, "lr": rate, "weight_decay": decay} for (rate, decay), parameters in groups.items()],
        fused=next(model.parameters()).device.type in ("cpu", "cuda"),
    )
