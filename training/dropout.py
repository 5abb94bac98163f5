"""Dropout that is quick on a CPU, where torch spends a tenth of a training step on drawing its masks."""

import torch
from torch import Tensor, nn

_LEVELS = 2**16


class _Dropout(nn.Dropout):
    def forward(self, states: Tensor) -> Tensor:
        if not (self.training and states.is_cpu and 0 < self.p < 1):
            return super().forward(states)
        bits = torch.empty(states.numel() // 4 + 1, dtype=torch.int64).random_(-(2**63), None)
        draws = bits.view(torch.int16)[: states.numel()].view(states.shape)
        return (states * (draws >= round(_LEVELS * (self.p - 0.5))).to(states.dtype)).div_(1 - self.p)


def quicken_dropout(model: nn.Module) -> None:
    for module in list(model.modules()):
        for name, child in module.named_children():
            if type(child) is nn.Dropout:
                setattr(module, name, _Dropout(child.p).train(child.training))
