"""The encoders that a model can have. Each is called as a transformers encoder is."""

import shutil
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AutoModel
from transformers.modeling_outputs import BaseModelOutput

from ..text.machine import import_extra
from ..text.settings import Settings
from .layers import catch, is_catching
from .paper import BiLSTM


def build_encoder(config: Settings) -> nn.Module:
    if config.encoder_type == "bilstm":
        return BiLSTM(config)
    if config.encoder_type == "onnx":
        return OnnxEncoder()
    return fitted(AutoModel.from_config(config.encoder_config))


def fitted(encoder: Any) -> nn.Module:
    """A transformers encoder, as our models use it."""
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
        names = [output.name for output in self.session.get_outputs()][: None if is_catching() else 1]
        last, *layers = map(torch.from_numpy, self.session.run(names, inputs))
        for kind, stacked in zip(names[1:], layers, strict=True):
            catch(kind, *stacked.unbind(2))
        return BaseModelOutput(last_hidden_state=last.to(input_ids.device))
