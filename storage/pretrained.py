"""`from_pretrained` and `save_pretrained` for a model with its memory."""

import os
from pathlib import Path
from typing import Any, Self

import torch
from safetensors import safe_open
from safetensors.torch import save_file
from transformers.utils import cached_file

from ..memory.corrections import Corrections
from ..memory.memory import Memory
from ..memory.sentences import Sentences
from ..network.base import ModelWithMemory
from .card import write_card
from .corrections_file import read_corrections, write_corrections
from .folder import CONFIG_FILE, CORRECTIONS_FILE, ONNX_FILE, WEIGHTS_FILE
from .shipping import shipped_code

_HUB_ARGUMENTS = ("cache_dir", "proxies", "token", "revision", "local_files_only", "subfolder")


class StoredModel(ModelWithMemory):
    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: str | os.PathLike[str], *args: Any, **kwargs: Any) -> Self:
        """Load the weights, the memory and the corrections."""
        name, hub = pretrained_model_name_or_path, {key: kwargs[key] for key in _HUB_ARGUMENTS if key in kwargs}
        loaded = super().from_pretrained(name, *args, **kwargs)
        model = loaded[0] if kwargs.get("output_loading_info") else loaded
        with safe_open(cached_file(name, WEIGHTS_FILE, **hub), "np") as file:
            sentences = Sentences(**{key: file.get_tensor(f"memory.{key}") for key in model.memory.sentences.arrays()})
        path = cached_file(name, CORRECTIONS_FILE, _raise_exceptions_for_missing_entries=False, **hub)
        model.memory = Memory(sentences, read_corrections(path) if path else Corrections())
        if model.config.encoder_type == "onnx":
            model.encoder.open(cached_file(name, ONNX_FILE, **hub))
        return loaded

    def save_pretrained(
        self,
        save_directory: str | os.PathLike[str],
        is_main_process: bool = True,
        state_dict: dict[str, torch.Tensor] | None = None,
        **kwargs: Any,
    ) -> None:
        """Save the weights, the memory, the corrections, the code that runs them and a card."""
        if not is_main_process:
            return
        folder, config, memory = Path(save_directory), self.config, self.memory
        folder.mkdir(parents=True, exist_ok=True)
        tensors = {name: tensor.contiguous() for name, tensor in (state_dict or self.state_dict()).items()}
        tensors |= {f"memory.{name}": torch.from_numpy(array) for name, array in memory.sentences.arrays().items()}
        save_file(tensors, folder / WEIGHTS_FILE, {"format": "pt"})
        write_corrections(memory.corrections, folder / CORRECTIONS_FILE)
        if config.encoder_type == "onnx":
            self.encoder.save(folder / ONNX_FILE)
        for name, code in shipped_code().items():
            (folder / name).write_text(code, "utf-8")
        write_card(folder, config, bool(len(memory.sentences)))
        config.architectures, config.dtype = [type(self).__name__], self.dtype
        config.to_json_file(folder / CONFIG_FILE)
