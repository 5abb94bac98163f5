"""`from_pretrained`, `save_pretrained` and `push_to_hub` for a model with its memory."""

import os
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import save_file
from transformers import PreTrainedTokenizerFast
from transformers.utils import cached_file

from ..memory.corrections import Corrections
from ..memory.memory import Memory
from ..memory.sentences import Sentences
from ..network.base import ModelWithMemory
from ..text.errors import UserError
from ..text.tags import label_maps
from ..text.widths import is_mostly_full_width
from .card import card_text
from .checkpoints import STATE_FILE, checkpoints_in, remove_partial
from .corrections_file import read_corrections, write_corrections
from .endpoint import add_endpoint_files
from .folder import (
    CARD_FILE,
    CONFIG_FILE,
    CORRECTIONS_FILE,
    ONNX_FILE,
    SOLVED_FILE,
    TOKENIZER_FILES,
    WEIGHTS_FILE,
    check_replaceable,
    finish_saving,
    holds_model,
    locked,
    staged,
    stamp,
)
from .hub import Destination
from .shipping import shipped_code
from .solved_file import read_solved, write_solved

_HUB_ARGUMENTS = ("cache_dir", "proxies", "token", "revision", "local_files_only", "subfolder")
_PUSH_ARGUMENTS = ("private", "token", "commit_message", "commit_description", "revision", "create_pr")


class StoredModel(ModelWithMemory):
    """A model that knows its folders.

    Attributes:
        stamps: Each folder that it was loaded from or saved to, as that was then. The first is its home.
    """

    def __init__(self, config: Any) -> None:
        super().__init__(config)
        self.stamps: dict[Path, tuple[Any, ...]] = {}

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: str | os.PathLike[str], *args: Any, **kwargs: Any) -> Self:
        """Load the weights, the memory, the corrections and the tokenizer, and check that they belong together."""
        name, with_report = pretrained_model_name_or_path, kwargs.pop("output_loading_info", False)
        dtype = kwargs.pop("dtype", None) or kwargs.pop("torch_dtype", None)
        folder = Path(name, kwargs.get("subfolder") or "").resolve()
        before, after = None, ()
        while before != after:  # a save in between may have given us files of two models
            finish_saving(folder)
            before = stamp(folder)
            model, report = cls._read(name, *args, **kwargs)
            finish_saving(folder)
            after = stamp(folder)
        model.stamps = {folder: after} if after else {}
        if dtype not in (None, "auto"):
            model.compute_dtype = getattr(torch, dtype) if isinstance(dtype, str) else dtype
        return (model, report) if with_report else model  # type: ignore[return-value]

    @classmethod
    def _read(cls, name: str | os.PathLike[str], *args: Any, **kwargs: Any) -> tuple[Self, Any]:
        hub = {key: kwargs[key] for key in _HUB_ARGUMENTS if key in kwargs}

        def optional(file: str) -> str | None:
            return cached_file(name, file, _raise_exceptions_for_missing_entries=False, **hub)

        model, report = super().from_pretrained(name, *args, dtype=torch.float32, output_loading_info=True, **kwargs)
        config = model.config
        for keys, fault in (("missing_keys", "lack"), ("unexpected_keys", "also have")):
            if report[keys]:
                raise UserError(f"{name} is damaged: against {CONFIG_FILE}, the weights {fault} {min(report[keys])}")
        if config.encoder_type != "bilstm" and config.max_length + 2 > config.encoder_config.max_position_embeddings:
            raise UserError(f"max_length is {config.max_length} in {name}, which is more than its encoder reads")
        with safe_open(cached_file(name, WEIGHTS_FILE, **hub), "np") as file:
            names = {key.removeprefix("memory."): key for key in file.keys() if key.startswith("memory.")}  # noqa: SIM118
            arrays = {name: file.get_tensor(key) for name, key in names.items()}
            arrays.setdefault("inner_tags", np.zeros((len(arrays["tags"]), 0), np.int16))  # before format version 4
            model.set_sentences(Sentences(**arrays))
        if config.full_width is None:
            config.full_width = is_mostly_full_width(model.memory.sentences.all_text)
        path = optional(CORRECTIONS_FILE)
        corrections = read_corrections(path, config) if path else Corrections()
        path = optional(SOLVED_FILE) if corrections.taught else None
        solved = read_solved(path, corrections, config) if path else None
        model.memory = Memory(model.memory.sentences, corrections, solved=solved)
        if config.encoder_type == "onnx":
            model.encoder.open(cached_file(name, ONNX_FILE, **hub))
        if optional(TOKENIZER_FILES[0]):
            model.tokenizer = PreTrainedTokenizerFast.from_pretrained(name, **hub)
        return model, report

    def save_pretrained(
        self,
        save_directory: str | os.PathLike[str],
        is_main_process: bool = True,
        state_dict: dict[str, torch.Tensor] | None = None,
        push_to_hub: bool = False,
        overwrite: bool = False,
        **kwargs: Any,
    ) -> None:
        """Save the weights, the memory, the corrections, the tokenizer, the code that runs them and a card.

        Args:
            push_to_hub: Then push, to `repo_id` or to a repo with the folder's name. See `push_to_hub`.
            overwrite: Replace another model in that folder even if corrections are lost with it.
        """
        if not is_main_process:
            return
        folder = Path(save_directory)
        self._save(folder, state_dict or self.state_dict(), overwrite)
        if push_to_hub:
            options = {key: kwargs[key] for key in _PUSH_ARGUMENTS if key in kwargs}
            self.upload(Destination(kwargs.get("repo_id") or folder.resolve().name, **options), folder)

    def save_corrections(self, folder: Path) -> None:
        """Save into a folder whose weights and sentences are known to be these, without writing them again."""
        self._save(folder, None, overwrite=False)

    def _save(self, folder: Path, weights: dict[str, torch.Tensor] | None, overwrite: bool) -> None:
        self.config.check()
        self.catch_up(solve=not self.training)  # a checkpoint's weights are about to change
        if folder.is_file():
            raise UserError(f"cannot save to {folder}: it is a file")
        folder.mkdir(parents=True, exist_ok=True)
        with locked(folder):
            memory = self.memory  # read under the lock, so that of two threads' saves the later has the later memory
            self._check_nothing_is_lost(folder, memory, overwrite)
            keeping = TOKENIZER_FILES if weights is not None else (*TOKENIZER_FILES, WEIGHTS_FILE, ONNX_FILE)
            with staged(folder, keeping) as scratch:
                self._write(scratch, memory, weights, folder.resolve().name, folder / CARD_FILE)
            self.stamps[folder.resolve()] = stamp(folder)
            if memory.erased:
                self._erase_checkpoints(folder, memory.erased)

    def _check_nothing_is_lost(self, folder: Path, memory: Memory, overwrite: bool) -> None:
        if not holds_model(folder):
            return
        check_replaceable(folder)
        if known := self.stamps.get(folder.resolve()):
            if known != stamp(folder):
                raise UserError(
                    f"{folder} has changed since this model was loaded or saved there, and saving would undo that; "
                    "load it again, or save to another folder"
                )
        elif not overwrite and (folder / CORRECTIONS_FILE).exists():
            theirs, ours = read_corrections(folder / CORRECTIONS_FILE), memory.corrections
            if theirs.taught.keys() - ours.taught.keys() or theirs.rules.keys() - ours.rules.keys():
                raise UserError(
                    f"{folder} holds another model, with corrections that this one lacks; save to another folder, or "
                    "pass overwrite=True"
                )

    def _write(
        self, to: Path, memory: Memory, weights: dict[str, torch.Tensor] | None, name: str, card: Path | None
    ) -> None:
        config = self.config
        if weights is not None:
            arrays = {f"memory.{key}": torch.from_numpy(array) for key, array in memory.sentences.arrays().items()}
            tensors = {key: tensor.contiguous() for key, tensor in (weights | arrays).items()}
            save_file(tensors, to / WEIGHTS_FILE, {"format": "pt"})
            if config.encoder_type == "onnx":
                self.encoder.save(to / ONNX_FILE)
        if config.is_learnt:
            config.update(label_maps(sorted(memory.corrections.types)))
        write_corrections(memory.corrections, config, to / CORRECTIONS_FILE)
        if memory.solved and memory.solved.examples and memory.is_solved:
            write_solved(memory.solved, config, to / SOLVED_FILE)
        if self.tokenizer is not None:
            self.tokenizer.save_pretrained(to)
        for file, code in shipped_code().items():
            (to / file).write_text(code, "utf-8")
        if config.has_memory and not len(memory.sentences):
            config.training_summary.pop("scores", None)  # they were those of the model with its memory
        earlier = card.read_bytes() if card and card.exists() else None
        (to / CARD_FILE).write_bytes(card_text(name, replace(self.tagger(), memory=memory), earlier))
        config.architectures, config.dtype = [type(self).__name__], self.dtype
        config.to_json_file(to / CONFIG_FILE)

    def _erase_checkpoints(self, folder: Path, erased: tuple[str, ...]) -> None:
        remove_partial(folder)
        for checkpoint in filter(holds_model, checkpoints_in(folder)):
            model = type(self).from_pretrained(checkpoint)
            before, model.memory = model.memory, model.memory.erasing(erased, model.config.trained_types)
            if model.memory.size != before.size:
                (checkpoint / STATE_FILE).unlink(missing_ok=True)  # resuming would bring the text back
                model.save_pretrained(checkpoint)

    def push_to_hub(self, repo_id: str, max_shard_size: Any = None, **options: Any) -> str:
        """Upload in one commit, as `amn-ner push` does. Text goes to a public repo only with `private=False`.

        Args:
            options: `private`, `token`, `commit_message`, `commit_description`, `revision` and `create_pr`.
        """
        return self.upload(Destination(repo_id, **options))

    def upload(self, destination: Destination, home: Path | None = None) -> str:
        """The card and the licence come from `home`, by default the folder that the model was loaded from."""
        home = home or next(iter(self.stamps), None)
        self.catch_up()
        memory = self.memory
        repo_id = destination.open(holds_text=any(memory.size))
        with tempfile.TemporaryDirectory() as scratch:
            self._write(Path(scratch), memory, self.state_dict(), repo_id, home / CARD_FILE if home else None)
            if home and (home / "LICENSE").exists():
                shutil.copy(home / "LICENSE", scratch)
            add_endpoint_files(Path(scratch), self.config.extra_packages, destination, home)
            return destination.upload(Path(scratch))
