"""The associated memory network: encoder, label embedding, memory attention, self-attention and CRF head."""

import inspect
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import torch
from safetensors import safe_open
from torch import Tensor, nn
from torchcrf import CRF
from transformers import AutoConfig, AutoModel, AutoModelForTokenClassification, PreTrainedModel
from transformers import initialization as init
from transformers.utils import ModelOutput, cached_file

from .attention_amn import Aligned, JointAttention, LabelEmbedding, Retrieved, SelfAttention, paper_attention
from .card_amn import write_card
from .categories_amn import TypeClassifier
from .configuration_amn import AMNConfig
from .corrections_amn import CORRECTIONS_FILE, Corrections
from .counts_amn import CountTagger
from .crf_amn import LegalCRF
from .encoders_amn import build_encoder
from .lexical_amn import NUM_MATCH_FEATURES
from .lookups_amn import Lookups
from .memory_amn import Memory, quantized, take
from .pipeline_amn import AMNPipeline
from .records_amn import UserError
from .retrieval_amn import Retriever
from .storage_amn import ONNX_FILE, WEIGHTS_FILE

_HUB_ARGUMENTS = ("cache_dir", "proxies", "token", "revision", "local_files_only", "subfolder")
_ROWS_ENCODED_TOGETHER = 32
_COUNT_RANGE = 6.0  # bounds the count tagger's say, since on a small memory it can be sure and wrong


@dataclass
class AMNOutput(ModelOutput):
    """What both models return; each fills in its own fields.

    Attributes:
        loss: The CRF's mean negative log-likelihood, as a weighted sum over the heads, given `labels`.
        logits: (batch, length, tags) emission scores. The CRF decodes them; their argmax is not the answer.
        last_hidden_state: (batch, length, width), from `AMNModel`.
        states: (batch, length, width) what the memory would keep of these inputs, given `output_memory`.
        memory_attention: (batch, length, rows, row length), given `output_memory`.
    """

    loss: Tensor | None = None
    logits: Tensor | None = None
    last_hidden_state: Tensor | None = None
    states: Tensor | None = None
    memory_attention: Tensor | None = None


@dataclass
class _Features:
    hidden: Tensor
    combined: Tensor
    states: Tensor
    attention: Tensor | None = None
    votes: Tensor | None = None
    has_rows: Tensor | None = None
    has_own_text: Tensor | None = None
    counts: Tensor | None = None
    is_text: Tensor | None = None


class AMNModel(PreTrainedModel):
    """The network up to its self-attention, with the memory and the corrections.

    The memory is saved in `model.safetensors` but is no buffer. Its size is then no part of the config, so erasing
    text replaces one file, and it stays on the CPU, where retrieval reads it.
    """

    config_class = AMNConfig
    base_model_prefix = "encoder"
    _supports_sdpa = True
    _keys_to_ignore_on_load_unexpected: ClassVar[list[str]] = [r"^memory\.", r"classifier\.", r"^crf\.", "^vote_map"]

    def __init__(self, config: AMNConfig) -> None:
        super().__init__(config)
        self.encoder: Any = build_encoder(config)
        self.dropout = nn.Dropout(config.head_dropout)
        self.width = config.encoder_config.hidden_size
        if config.stored_key_size:
            self.joint_attention = JointAttention(self.width, config.key_size)
        if config.has_memory:
            enhanced = config.types.index(config.enhanced_type) if config.enhanced_type else None
            self.label_embedding = LabelEmbedding(len(config.types), config.type_size, enhanced)
            self.width += self.label_embedding.width
        if config.retriever == "category":
            self.type_classifier = TypeClassifier(config)
        if config.self_attention:
            inner_size = config.self_attention_size or self.width
            self.self_attention = SelfAttention(self.width, inner_size, config.self_attention_heads)
        self._add_head()
        self.set_memory(Memory.of_rows([], config.stored_key_size))
        self.corrections = Corrections()
        self.post_init()

    def _add_head(self) -> None:
        """The bare model has none."""

    @torch.no_grad()
    def _init_weights(self, module: nn.Module) -> None:
        if isinstance(module, nn.Linear):
            init.normal_(module.weight, std=0.5 if module.in_features == NUM_MATCH_FEATURES else 0.02)
            init.zeros_(module.bias)
            if self.config.self_attention and module is self.self_attention.output:
                init.zeros_(module.weight)  # the residual layer starts as the identity
        elif isinstance(module, nn.Conv1d):
            init.normal_(module.weight, std=(3 * module.weight[0].numel()) ** -0.5)
            init.zeros_(module.bias)
        elif isinstance(module, nn.Embedding):
            init.normal_(module.weight, std=0.2)
        elif isinstance(module, JointAttention):
            module.initialize()
        elif isinstance(module, CRF):
            for parameter in module.parameters():
                init.zeros_(parameter)

    @property
    def memory(self) -> Memory:
        return self.retriever.memory

    def set_memory(self, memory: Memory) -> None:
        predict_types = self.type_classifier.predict if self.config.retriever == "category" else None
        self.retriever = Retriever(self.config, memory, predict_types)

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: str | os.PathLike[str], *args: Any, **kwargs: Any) -> Self:
        """Load the weights, the memory and the corrections."""
        hub = {name: kwargs[name] for name in _HUB_ARGUMENTS if name in kwargs}
        loaded = super().from_pretrained(pretrained_model_name_or_path, *args, **kwargs)
        model = loaded[0] if kwargs.get("output_loading_info") else loaded
        with safe_open(cached_file(pretrained_model_name_or_path, WEIGHTS_FILE, **hub), "np") as file:
            model.set_memory(Memory(**{name: file.get_tensor(f"memory.{name}") for name in model.memory.arrays()}))
        path = cached_file(
            pretrained_model_name_or_path, CORRECTIONS_FILE, _raise_exceptions_for_missing_entries=False, **hub
        )
        if path:
            model.corrections = Corrections.load(path)
        if model.config.encoder_type == "onnx":
            model.encoder.open(cached_file(pretrained_model_name_or_path, ONNX_FILE, **hub))
        return loaded

    def save_pretrained(
        self, save_directory: str | os.PathLike[str], is_main_process: bool = True, **kwargs: Any
    ) -> None:
        """Save the weights, the memory, the corrections, the code that runs them and a card."""
        memory = {f"memory.{name}": torch.from_numpy(array) for name, array in self.memory.arrays().items()}
        kwargs["state_dict"] = {**(kwargs.get("state_dict") or self.state_dict()), **memory}
        kwargs["max_shard_size"] = "1000GB"  # loading looks for the memory in one file
        if is_main_process:
            os.makedirs(save_directory, exist_ok=True)
            self.corrections.save(os.path.join(save_directory, CORRECTIONS_FILE))
            if self.config.encoder_type == "onnx":
                self.encoder.save(Path(save_directory, ONNX_FILE))
            write_card(Path(save_directory), self.config, bool(len(self.memory)))
        super().save_pretrained(save_directory, is_main_process, **kwargs)

    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        memory_ids: Tensor | None = None,
    ) -> AMNOutput:
        """See `AMNForTokenClassification.forward`."""
        return AMNOutput(last_hidden_state=self._features(input_ids, attention_mask, memory_ids).combined)

    def encode_memory(self, rows: Sequence[int] | None = None) -> None:
        """Renew the stored keys from the present weights, as is due after training with a loop of your own."""
        if self.config.stored_key_size:
            for positions, states in self.encoded_rows(range(len(self.memory)) if rows is None else rows):
                self.memory.keys[positions] = quantized(states)

    def encoded_rows(self, rows: Sequence[int]) -> Iterator[tuple[np.ndarray, Tensor]]:
        """Batches of positions in the memory with their states, without dropout."""
        was_training = self.training
        self.eval()
        ordered = np.array(sorted(rows, key=self.memory.lengths.__getitem__), dtype=np.int64)
        for first in range(0, len(ordered), _ROWS_ENCODED_TOGETHER):
            positions = self.memory.positions(ordered[first : first + _ROWS_ENCODED_TOGETHER])
            with torch.no_grad():
                states = self._encode_rows(take(self.memory.token_ids, positions, -1, self.device))
            yield positions[positions >= 0], states[torch.from_numpy(positions >= 0)]
        self.train(was_training)

    def _encode_rows(self, token_ids: Tensor) -> Tensor:
        """(..., M, width) states for (..., M) memory token ids that are padded with -1."""
        flat = token_ids.flatten(0, -2).long()
        lengths = (flat >= 0).sum(1, keepdim=True)
        input_ids = nn.functional.pad(
            flat.where(flat >= 0, self.config.pad_token_id), (1, 1), value=self.config.pad_token_id
        )
        input_ids[:, 0] = self.config.cls_token_id
        input_ids.scatter_(1, lengths + 1, self.config.sep_token_id)
        mask = torch.arange(input_ids.shape[1], device=flat.device) < lengths + 2
        # Rows of like length go together, so that the encoder reads little padding.
        order, parts = lengths.flatten().argsort(stable=True), []
        for rows in order.split(_ROWS_ENCODED_TOGETHER):
            width = int(lengths[rows[-1]]) + 2
            states = self._states(self._encode(input_ids[rows, :width], mask[rows, :width]))[:, 1:-1]
            parts.append(nn.functional.pad(states, (0, 0, 0, input_ids.shape[1] - width)))
        return torch.cat(parts)[order.argsort()].unflatten(0, token_ids.shape[:-1])

    def _encode(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        return self.encoder(input_ids=input_ids, attention_mask=attention_mask).last_hidden_state

    def _states(self, hidden: Tensor) -> Tensor:
        return self.joint_attention.key(hidden) if self.config.stored_key_size else hidden

    def _features(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None,
        memory_ids: Tensor | None,
        row_ids: Tensor | None = None,
        memory_states: Tensor | None = None,
    ) -> _Features:
        mask = torch.ones_like(input_ids) if attention_mask is None else attention_mask
        hidden = self._encode(input_ids, mask)
        dropped = self.dropout(hidden)
        features = _Features(hidden=dropped, combined=dropped, states=self._states(hidden))
        if self.config.has_memory:
            self._read_memory(features, input_ids, mask, memory_ids, row_ids, memory_states)
        if self.config.self_attention:
            features.combined = self.self_attention(features.combined, mask)
        return features

    def _read_memory(
        self,
        features: _Features,
        input_ids: Tensor,
        mask: Tensor,
        memory_ids: Tensor | None,
        row_ids: Tensor | None,
        memory_states: Tensor | None,
    ) -> None:
        config, memory, device = self.config, self.memory, input_ids.device
        is_text = (mask.bool() & (input_ids != config.cls_token_id) & (input_ids != config.sep_token_id)).cpu().numpy()
        pieces = [tokens[text] for tokens, text in zip(input_ids.cpu().numpy(), is_text, strict=True)]
        lookups = Lookups(memory, pieces, is_text, hidden=None)
        if self.training:
            own = [-1] * len(pieces) if row_ids is None else row_ids.tolist()
            lookups.hidden = [memory.own_rows(piece, row) for piece, row in zip(pieces, own, strict=True)]
        if memory_ids is None:
            retrieve = self.retriever.for_each
            rows = np.array([one for group, hidden in lookups.groups() for one in retrieve(group, hidden=hidden)])
        else:
            rows = memory_ids.cpu().numpy()
        if rows.max(initial=-1) >= len(memory):
            raise UserError(f"memory_ids names row {rows.max()}, but the memory has {len(memory)} rows")

        positions = memory.positions(rows)
        if self.training and config.memory_dropout:
            positions[(torch.rand(rows.shape) < config.memory_dropout).numpy()] = -1
        token_ids = take(memory.token_ids, positions, -1, device)
        if memory_states is None:
            stored = config.stored_key_size and not (self.training and config.memory_states == "live")
            memory_states = take(memory.keys, positions, 0, device) if stored else self._encode_rows(token_ids)

        # Attention scores are large, so half precision would blur them.
        with torch.autocast(device.type, enabled=False):
            labels = self.label_embedding()
            states = features.states.to(labels)
            retrieved = Retrieved(token_ids, take(memory.tags, positions, 0, device).long(), memory_states.to(labels))
            tags = nn.functional.one_hot(retrieved.tags.flatten(1), config.num_labels).to(labels)
            if config.attention == "joint":
                cells, match_features = map(torch.from_numpy, lookups.aligned(positions))
                aligned = Aligned(cells.to(device), match_features.to(labels))
                weights, strength = self.joint_attention(states, input_ids, retrieved, aligned)
                features.votes = (weights * strength) @ tags
            else:
                weights = paper_attention(states, retrieved)
            features.combined = torch.cat([features.hidden.to(labels), weights @ tags @ labels], dim=-1)
        features.attention = weights.unflatten(2, positions.shape[1:])
        features.has_rows = (token_ids >= 0).flatten(1).any(1)
        features.has_own_text = torch.tensor(list(map(memory.has_text, rows, pieces)), device=device)
        if config.reads_counts:
            counts = lookups.counts(config.num_labels)
            features.counts, features.is_text = (torch.from_numpy(array).to(device) for array in (counts, is_text))


class AMNForTokenClassification(AMNModel):
    """The network with its CRF head. Tag with the pipeline, which cuts, decodes and applies corrections."""

    pipeline_class = AMNPipeline
    _keep_in_fp32_modules_strict: ClassVar[list[str]] = ["crf"]
    _keys_to_ignore_on_load_unexpected: ClassVar[list[str]] = [r"^memory\."]

    def _add_head(self) -> None:
        config = self.config
        self.classifier = nn.Linear(self.width, config.num_labels)
        if config.has_memory and config.plain_loss_weight:
            self.plain_classifier = nn.Linear(config.encoder_config.hidden_size, config.num_labels)
        if config.stored_key_size:
            self.vote_map = nn.Linear(config.num_labels, config.num_labels)
        if config.reads_counts:
            self.count_classifier = CountTagger(config.num_labels, config.count_size)
        self.crf = LegalCRF(config.num_labels)

    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        memory_ids: Tensor | None = None,
        labels: Tensor | None = None,
        row_ids: Tensor | None = None,
        memory_states: Tensor | None = None,
        unmarked_tags: Tensor | None = None,
        output_memory: bool = False,
    ) -> AMNOutput:
        """Score every tag for every token.

        Args:
            input_ids: (batch, length), one token for each character, between the two special tokens.
            attention_mask: (batch, length).
            token_type_ids: Ignored, as an input is one segment.
            memory_ids: (batch, rows) of the memory, -1 for none. Retrieved from `input_ids` when left out.
            labels: (batch, length) tags, -100 where there is none.
            row_ids: (batch,) each training piece's own row, whose record it must not see.
            memory_states: (batch, rows, row length, width) from the trainer's cache.
            unmarked_tags: (batch, tags) true for the types that a piece was not labelled for, which its O may hide.
            output_memory: Also return `states` and `memory_attention`.
        """
        if memory_ids is None and labels is None:
            _refuse_stock_pipeline()
        features = self._features(input_ids, attention_mask, memory_ids, row_ids, memory_states)
        with torch.autocast(input_ids.device.type, enabled=False):
            logits, heads = self._score_tags(features)
            loss = None
            if labels is not None:
                losses = self.crf(torch.stack([scores for scores, _ in heads]), labels, unmarked_tags)
                loss = losses @ losses.new_tensor([weight for _, weight in heads])
        if output_memory:
            return AMNOutput(loss=loss, logits=logits, states=features.states, memory_attention=features.attention)
        return AMNOutput(loss=loss, logits=logits)

    def _score_tags(self, features: _Features) -> tuple[Tensor, list[tuple[Tensor, float]]]:
        """The emission scores, and those of each head that is trained with its weight in the loss."""
        config, dtype = self.config, self.classifier.weight.dtype
        logits = self.classifier(features.combined.to(dtype))
        if features.has_rows is None:
            return logits, [(logits, 1.0)]
        has_rows, heads = features.has_rows[:, None, None], []
        if features.votes is not None:
            logits = logits + features.votes + self.vote_map(features.votes)
        if config.plain_loss_weight:
            plain = self.plain_classifier(features.hidden.to(dtype))
            logits = plain + logits * has_rows
            heads.append((plain, config.plain_loss_weight))
        heads.append((logits, 1 - config.plain_loss_weight))
        if features.counts is not None:
            # It trains on its own: beside an encoder that has memorised the training set, it would seem needless.
            counted = self.count_classifier(features.counts, features.is_text)
            heads.append((counted, config.count_weight))
            counted = counted.maximum(counted.amax(-1, keepdim=True) - _COUNT_RANGE)
            logits = logits + config.count_weight * has_rows * (counted - logits)
        if config.plain_loss_weight and features.votes is not None and features.has_own_text is not None:
            # Training never shows the layers a piece's own text, so they may misread it. Its votes need no reading.
            logits = (plain + features.votes).where(features.has_own_text[:, None, None], logits)
        return logits, heads


def _refuse_stock_pipeline() -> None:
    """transformers gives a model object the stock pipeline, which skips the CRF, and offers no hook to object."""
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        if frame.f_globals.get("__name__") == "transformers.pipelines.token_classification":
            raise UserError(
                "the stock pipeline cannot decode this model: give pipeline() the model's folder or repo id with "
                "trust_remote_code=True, or add pipeline_class=model.pipeline_class"
            )


def register_auto_classes() -> None:
    """Let the Auto classes load checkpoints with the installed code instead of their own."""
    AutoConfig.register(AMNConfig.model_type, AMNConfig, exist_ok=True)
    AutoModel.register(AMNConfig, AMNModel, exist_ok=True)
    AutoModelForTokenClassification.register(AMNConfig, AMNForTokenClassification, exist_ok=True)


AMNModel.register_for_auto_class("AutoModel")
AMNForTokenClassification.register_for_auto_class("AutoModelForTokenClassification")
