"""From text to entities: pieces, batches, offsets, corrections and evidence."""

import os
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import torch
from transformers import Pipeline

from .corrections_amn import Corrections, Taught, check_correction
from .decoding_amn import Lattice, Segment
from .evidence_amn import from_lessons, from_memory, from_sources
from .hardware_amn import batch_limits, computing_in, fast_dtype, limit_kernel_cache
from .lexical_amn import NOTHING_HIDDEN
from .pieces_amn import cut
from .records_amn import Record, Span, UserError, check_text, without_overlaps
from .selection_amn import select
from .storage_amn import staged

Entity = dict[str, Any]
_STREAM_CHUNK = 512  # texts that are sorted by length together when the input is a stream
_STRATEGIES = ("none", "simple", "first", "average", "max")


class _Found(NamedTuple):
    score: float
    evidence: list[dict[str, Any]]


class AMNPipeline(Pipeline):
    """Tags texts of any length, explains its answers and takes corrections."""

    _load_tokenizer = True
    _load_processor = _load_image_processor = _load_video_processor = _load_feature_extractor = False

    def __new__(cls, model: Any = None, *args: Any, **kwargs: Any) -> Any:
        # transformers pairs an installed model class with the checkpoint's pipeline, which may be another release's.
        own = getattr(model, "pipeline_class", cls)
        if cls.__module__.startswith("transformers_modules") and not own.__module__.startswith("transformers_modules"):
            return own(model, *args, **kwargs)
        return super().__new__(cls)

    def __init__(self, model: Any, tokenizer: Any, task: str = "token-classification", **kwargs: Any) -> None:
        """Without a `dtype`, the encoder computes in half precision where the hardware is built for it."""
        dtype: Any = kwargs.get("dtype") or "auto"
        super().__init__(model, tokenizer, task=task, **kwargs)
        if dtype == "auto":
            dtype = torch.float32 if model.config.encoder_type == "onnx" else fast_dtype(self.device)
        self._compute_dtype = dtype
        self._teaching = threading.Lock()
        limit_kernel_cache()

    def _sanitize_parameters(
        self, stride: int | None = None, num_workers: int | None = None, **options: Any
    ) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
        """`stride` and `num_workers` are the stock pipeline's, and change nothing here."""
        known = {"aggregation_strategy", "batch_size", "delimiter", "explain", "ignore_labels", "is_split_into_words"}
        if unknown := options.keys() - known - {"min_score", "local_files_only"}:
            raise TypeError(f"the pipeline takes no argument {', '.join(sorted(unknown))}")
        if (strategy := options.get("aggregation_strategy")) is not None:
            options["aggregation_strategy"] = getattr(strategy, "value", strategy).lower()
            if options["aggregation_strategy"] not in _STRATEGIES:
                raise UserError(f"aggregation_strategy is {strategy!r}; choose from {', '.join(_STRATEGIES)}")
        return {}, {}, options

    def __call__(self, inputs: Any, **kwargs: Any) -> Any:
        """Tag a text, a list of texts, or any other iterable of them, which gives an iterator.

        Args:
            explain: Add `evidence` to each entity. It is empty where no memory span or correction had a part.
            min_score: Leave out entities that score less.
            ignore_labels: Leave out these types.
            batch_size: Pieces in a batch. By default it follows their length and the hardware.
            aggregation_strategy: `none` gives one item for each character; the others all give whole entities.
            is_split_into_words: Each text is a list of words, which are joined with `delimiter` (by default, nothing).
        """
        options = {"batch_size": self._batch_size, **self._postprocess_params, **self._sanitize_parameters(**kwargs)[2]}
        if options.get("is_split_into_words"):
            join = (options.get("delimiter") or "").join
            inputs = join(inputs) if all(isinstance(word, str) for word in inputs) else [join(w) for w in inputs]
        if isinstance(inputs, list | tuple):
            return self._entities(inputs, options)
        if isinstance(inputs, str | bytes | Mapping) or not (
            isinstance(inputs, Iterable) or hasattr(inputs, "__getitem__")
        ):
            return self._entities([inputs], options)[0]
        return self._stream(iter(inputs), options)

    def _stream(self, texts: Iterator[str], options: Mapping[str, Any]) -> Iterator[list[Entity]]:
        while chunk := list(islice(texts, _STREAM_CHUNK)):
            yield from self._entities(chunk, options)

    def _entities(self, texts: Sequence[Any], options: Mapping[str, Any]) -> list[list[Entity]]:
        for text in texts:
            check_text(text)
        explain, ignored = options.get("explain", False), options.get("ignore_labels") or ()
        results = []
        for text, found in zip(
            texts, self._tag(texts, self.model.corrections, explain, options["batch_size"]), strict=True
        ):
            entities = [
                {"entity_group": label, "score": score, "word": text[start:end], "start": start, "end": end}
                | ({"evidence": evidence} if explain else {})
                for (start, end, label), (score, evidence) in sorted(found.items())
                if score >= (options.get("min_score") or 0) and label not in ignored
            ]
            results.append(_by_character(entities) if options.get("aggregation_strategy") == "none" else entities)
        return results

    def _tag(
        self, texts: Sequence[str], corrections: Corrections, explain: bool = False, batch_size: int | None = None
    ) -> list[dict[Span, _Found]]:
        config, first = self.model.config, 0
        pieces = [
            (index, piece)
            for index, text in enumerate(texts)
            for piece in cut(text, config.max_length, config.overlap, config.sentence_ends)
        ]
        pieces.sort(key=lambda item: item[1].start - item[1].end)
        results: list[dict[Span, _Found]] = [{} for _ in texts]
        view = copy(self)
        view.model = copy(self.model)  # keeps its memory, whatever another thread erases meanwhile
        most_pieces, most_tokens = batch_limits(self.device, self._compute_dtype, config.encoder_type == "onnx")
        while first < len(pieces):
            longest = pieces[first][1].end - pieces[first][1].start
            batch = pieces[first : first + (batch_size or min(max(most_tokens // (longest + 2), 1), most_pieces))]
            first += len(batch)
            outputs = view.forward(view.preprocess([texts[index][piece.start : piece.end] for index, piece in batch]))
            for (index, piece), found in zip(batch, view.postprocess(outputs, corrections, explain), strict=True):
                moved = {span.shifted(piece.start): value for span, value in found.items()}
                results[index].update({span: value for span, value in moved.items() if piece.owns(span)})

        for index, (text, found) in enumerate(zip(texts, results, strict=True)):
            dictated, settled = corrections.dictated(text)
            # Neighbouring windows may disagree about an entity's extent.
            free = without_overlaps(span for span in found if settled.isdisjoint(range(span.start, span.end)))
            results[index] = {span: found[span] for span in free} | {
                span: _Found(1.0, from_sources([source])) for span, source in dictated.items()
            }
        return results

    def preprocess(self, pieces: Sequence[str]) -> dict[str, Any]:
        """Tokenize a batch of pieces and retrieve their memory."""
        config = self.model.config
        input_ids = np.full((len(pieces), max(map(len, pieces)) + 2), config.pad_token_id)
        token_ids = self.tokenizer(list(pieces), add_special_tokens=False)["input_ids"]
        for row, (piece, tokens) in enumerate(zip(pieces, token_ids, strict=True)):
            if len(tokens) != len(piece):
                raise UserError("the tokenizer must give one token for each character; use the model's own")
            input_ids[row, : len(piece) + 2] = [config.cls_token_id, *tokens, config.sep_token_id]
        memory_ids = self.model.retriever.for_each(list(map(np.array, token_ids)), pieces)
        lengths = torch.tensor([len(piece) + 2 for piece in pieces])
        return {
            "pieces": list(pieces),
            "input_ids": torch.from_numpy(input_ids),
            "attention_mask": (torch.arange(input_ids.shape[1]) < lengths[:, None]).long(),
            "memory_ids": torch.tensor(memory_ids),
        }

    def get_inference_context(self) -> Any:
        return torch.inference_mode

    def _forward(self, inputs: dict[str, Any]) -> dict[str, Any]:
        tensors = {name: value for name, value in inputs.items() if name != "pieces"}
        with computing_in(self._compute_dtype, self.device):
            output = self.model(**tensors, output_memory=True)
        logits, memory, matches = output.logits.float().cpu().numpy(), self.model.memory, []
        if self.model.config.reads_strings and len(memory):
            rows = zip(inputs["pieces"], inputs["input_ids"].cpu().numpy(), strict=True)
            matches = memory.mentions.match([row[1 : len(piece) + 1] for piece, row in rows], NOTHING_HIDDEN)
        return {
            "pieces": inputs["pieces"],
            "emissions": [scores[1 : len(piece) + 1] for piece, scores in zip(inputs["pieces"], logits, strict=True)],
            "matches": matches,
            "memory_ids": inputs["memory_ids"],
            "attention": output.memory_attention,
        }

    def postprocess(
        self, outputs: dict[str, Any], corrections: Corrections, explain: bool = False
    ) -> list[dict[Span, _Found]]:
        """Decode a batch, with offsets into each piece."""
        config, transitions = self.model.config, self.model.crf.transitions()
        types = config.types

        def spans(path: list[Segment]) -> list[Span]:
            return [Span(start, end, types[kind]) for start, end, kind in path]

        def uses(string: str, label: str) -> tuple[int, int]:
            return self.model.memory.uses(string, types.index(label))

        paths = select(config, transitions, outputs)
        unaided = list(map(spans, paths))
        lessons = [corrections.lessons_in(*pair, uses) for pair in zip(outputs["pieces"], unaided, strict=True)]
        bonuses = [
            {(start, end, types.index(label)): lesson.bonus for (start, end, label), lesson in found.items()}
            for found in lessons
        ]
        if any(lessons):
            paths = select(config, transitions, outputs, bonuses)
        scores = Lattice(outputs["emissions"], transitions, bonuses, config.temperature).probabilities(paths)

        def evidence(row: int, span: Span) -> list[dict[str, Any]]:
            items = from_lessons(span, lessons[row], unaided[row])
            if config.has_memory:
                attention = outputs["attention"][row, span.start + 1 : span.end + 1].float().numpy()
                items += from_memory(self.model.memory, types, outputs["memory_ids"][row].numpy(), attention)
            return items

        return [
            {
                span: _Found(score, evidence(row, span) if explain else [])
                for span, score in zip(spans(path), scores[row], strict=True)
            }
            for row, path in enumerate(paths)
        ]

    def attention(self, text: str, start: int, end: int) -> tuple[str, str, np.ndarray] | None:
        """A span's piece, the memory sentence that the span read most, and the (piece, sentence) attention weights."""
        config, span = self.model.config, Span(start, end, "")
        for piece in filter(
            lambda piece: piece.owns(span), cut(text, config.max_length, config.overlap, config.sentence_ends)
        ):
            outputs = self.forward(self.preprocess([text[piece.start : piece.end]]))
            if outputs["memory_ids"].max() >= 0:
                weights = outputs["attention"][0, 1:-1].float().numpy()
                slot = weights[max(start - piece.start, 0) : end - piece.start].sum((0, 2)).argmax()
                sentence = self.model.memory.text(int(outputs["memory_ids"][0, slot]))
                return outputs["pieces"][0], sentence, weights[:, slot, : len(sentence)]
        return None

    def remember(self, records: Any, always: bool = False) -> None:
        """Teach labelled texts: all of them or, if one is refused, none. A later one of a text replaces the earlier.

        Args:
            records: One `{"text", "entities": [{"start", "end", "label"}]}`, or several.
            always: Make each entity a hard rule instead: that string gets that type wherever it occurs. A record
                with `"always": true` does the same for itself.
        """
        texts, rules = [], {}
        for record in _records(records):
            as_rule = always or record.always
            check_correction(record, self.model.config.types, as_rule)
            if as_rule:
                rules.update({record.text[start:end]: label for start, end, label in record.spans})
            else:
                texts.append(record)
        # Lessons compare with the uncorrected model, so that they do not depend on the order of teaching.
        predictions = self._tag([record.text for record in texts], Corrections())
        taught = [Taught(record, tuple(sorted(found))) for record, found in zip(texts, predictions, strict=True)]
        with self._teaching:
            self.model.corrections = self.model.corrections.adding(taught, rules)

    def forget(self, records: Any, training: bool = False) -> list[str]:
        """Remove corrections, given as records or as texts. Returns the texts that matched nothing.

        Args:
            training: Also erase every memory piece and correction in which one of the texts occurs.
        """
        texts, names, rows, unmatched = set(), set(), set(), []
        with self._teaching:
            corrections, memory = self.model.corrections, self.model.memory
            for record in _records(records):
                named = [corrections.named_by(record)]
                held = []
                if training and record.text.strip():
                    named.append(corrections.holding(record.text))
                    held = memory.rows_holding(record.text)
                for named_texts, named_rules in named:
                    texts |= named_texts
                    names |= named_rules
                rows.update(held)
                if not held and not any(map(any, named)):
                    unmatched.append(record.text)
            self.model.corrections = corrections.without(texts, names)
            if rows:
                self.model.set_memory(memory.without(rows))
        return unmatched

    def forget_all(self) -> None:
        """Erase the whole memory and every correction."""
        with self._teaching:
            self.model.corrections = Corrections()
            self.model.set_memory(self.model.memory.without(range(len(self.model.memory))))

    def list_corrections(self) -> list[dict[str, Any]]:
        """The corrections as records that `remember` takes, on this model or another."""
        return self.model.corrections.as_records()

    def save_pretrained(self, save_directory: str | os.PathLike[str], **kwargs: Any) -> None:
        """Save the model with its tokenizer, memory and corrections. An interruption leaves the folder loadable."""
        with staged(save_directory) as scratch:
            self.model.save_pretrained(scratch, **kwargs)
            self.tokenizer.save_pretrained(scratch)


def _records(items: Any) -> list[Record]:
    def record(item: Any) -> Record:
        if isinstance(item, str):
            return Record(item, labelled=False)
        return item if isinstance(item, Record) else Record.from_dict(item)

    return [record(item) for item in ([items] if isinstance(items, str | Mapping | Record) else items)]


def _by_character(entities: list[Entity]) -> list[Entity]:
    """The stock pipeline's form without aggregation."""
    return [
        {
            "entity": f"{'I' if offset else 'B' if len(entity['word']) > 1 else 'S'}-{entity['entity_group']}",
            "score": entity["score"],
            "index": entity["start"] + offset + 1,
            "word": character,
            "start": entity["start"] + offset,
            "end": entity["start"] + offset + 1,
        }
        for entity in entities
        for offset, character in enumerate(entity["word"])
    ]
