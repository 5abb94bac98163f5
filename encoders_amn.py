"""The encoders that a model can have. Each is called as a transformers encoder is."""

import shutil
from pathlib import Path

import torch
from torch import Tensor, nn
from transformers import AutoModel
from transformers.modeling_outputs import BaseModelOutput

from .configuration_amn import AMNConfig
from .extras_amn import import_extra

_CHARACTER_SIZE = 128


def build_encoder(config: AMNConfig) -> nn.Module:
    if config.encoder_type == "bilstm":
        return BiLSTM(config)
    if config.encoder_type == "onnx":
        return OnnxEncoder()
    encoder = AutoModel.from_config(config.encoder_config)
    if hasattr(encoder, "pooler"):
        encoder.pooler = None  # DDP fails on parameters that get no gradient
    if encoder.config.model_type == "bert":
        encoder.embeddings.register_forward_hook(_in_mixed_precision)
    return encoder


def _in_mixed_precision(module: nn.Module, _: object, states: Tensor) -> Tensor:
    """Autocast on a CPU would keep the residual stream in float32, and cast it anew for each layer that reads it."""
    if module.training or not (states.is_cpu and torch.is_autocast_enabled("cpu")):
        return states
    return states.to(torch.get_autocast_dtype("cpu"))


class BiLSTM(nn.Module):
    """Character embeddings and a bidirectional LSTM, for inputs that are padded on the right.

    The directions are separate LSTMs, since packed sequences miss the CPU's fast kernel.
    """

    def __init__(self, config: AMNConfig) -> None:
        super().__init__()
        sizes = config.encoder_config
        widths = [_CHARACTER_SIZE] + [sizes.hidden_size] * (sizes.num_hidden_layers - 1)
        self.characters = nn.Embedding(sizes.vocab_size, _CHARACTER_SIZE)
        self.dropout = nn.Dropout(sizes.hidden_dropout_prob)
        self.rightward, self.leftward = (
            nn.ModuleList(nn.LSTM(width, sizes.hidden_size // 2, batch_first=True) for width in widths) for _ in "rl"
        )

    def get_input_embeddings(self) -> nn.Embedding:
        return self.characters

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> BaseModelOutput:
        steps = torch.arange(input_ids.shape[1], device=input_ids.device)
        mirrored = (attention_mask.sum(1, keepdim=True) - 1 - steps).remainder(len(steps))[..., None]
        states = self.characters(input_ids)
        with torch.autocast(input_ids.device.type, enabled=False):
            for rightward, leftward in zip(self.rightward, self.leftward, strict=True):
                states = self.dropout(states)
                behind = leftward(states.take_along_dim(mirrored, 1))[0].take_along_dim(mirrored, 1)
                states = torch.cat([rightward(states)[0], behind], dim=-1)
        return BaseModelOutput(last_hidden_state=states)


class OnnxEncoder(nn.Module):
    """An exported encoder, run by onnxruntime on the CPU with as many threads as torch has."""

    def open(self, path: str) -> None:
        runtime = import_extra("onnxruntime", "onnx")
        options = runtime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        options.add_session_config_entry("session.force_spinning_stop", "1")  # idle threads would slow torch's
        self.path = Path(path).resolve()
        self.session = runtime.InferenceSession(path, options, providers=["CPUExecutionProvider"])

    def save(self, path: Path) -> None:
        if path.resolve() != self.path:
            shutil.copyfile(self.path, path)

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> BaseModelOutput:
        inputs = {"input_ids": input_ids.cpu().numpy(), "attention_mask": attention_mask.long().cpu().numpy()}
        (states,) = self.session.run(None, inputs)
        return BaseModelOutput(last_hidden_state=torch.from_numpy(states).to(input_ids.device))
