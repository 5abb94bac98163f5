"""The encoders that a model can have. Each is called as a transformers encoder is."""

import shutil
from pathlib import Path

import torch
from torch import Tensor, nn
from transformers import AutoModel
from transformers.modeling_outputs import BaseModelOutput

from ..text.machine import import_extra
from ..text.settings import Settings
from .paper import BiLSTM


def build_encoder(config: Settings) -> nn.Module:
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
        shutil.copyfile(self.path, path)

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> BaseModelOutput:
        inputs = {"input_ids": input_ids.cpu().numpy(), "attention_mask": attention_mask.long().cpu().numpy()}
        (states,) = self.session.run(None, inputs)
        return BaseModelOutput(last_hidden_state=torch.from_numpy(states).to(input_ids.device))
