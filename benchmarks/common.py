"""What the benchmarks share."""

import argparse
import json
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from amn_ner.data_prep.columns import to_rows
from amn_ner.evaluation.predictions import as_spans
from amn_ner.pipeline_amn import AMNPipeline
from amn_ner.records_amn import Record, Span
from amn_ner.run_ner_memory import parse_args
from amn_ner.training.data import load_records
from amn_ner.training.new_model import new_model

ENCODER = "google-bert/bert-base-chinese"


def arguments(description: str | None, *names: str) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    for name in names:
        parser.add_argument(name)
    return parser.parse_args()


def untrained(train_file: Path) -> AMNPipeline:
    """A default model to time: the file as its memory, random keys, and a head that leans to O."""
    args = parse_args(["--train_file", str(train_file), "--output_dir", "unused", "--model_name_or_path", ENCODER])
    records = load_records(args)[0]
    model, tokenizer = new_model(args, records)
    model.set_memory(model.memory.extended(to_rows(records, tokenizer, model.config, 0)))
    model.memory.keys[:] = np.random.default_rng(0).integers(-127, 128, model.memory.keys.shape, np.int8)
    model.classifier.bias.data[0] = 3
    model.config.temperature = 1.2  # as in a calibrated model, whose scores take a pass of their own
    return AMNPipeline(model.eval(), tokenizer)


def predict(ner: AMNPipeline, records: Sequence[Record]) -> list[list[Span]]:
    return [as_spans(found) for found in ner([record.text for record in records])]


def save_predictions(predicted: Sequence[Sequence[Span]], path: Path) -> None:
    """Without the texts, which may not be passed on. `amn-ner score` reads the file."""
    path.write_text("".join(json.dumps({"entities": [s._asdict() for s in spans]}) + "\n" for spans in predicted))


def f1(records: Sequence[Record], predicted: Sequence[Sequence[Span]]) -> float:
    """Span F1 in points."""
    hits = sum(len(set(record.spans) & set(spans)) for record, spans in zip(records, predicted, strict=True))
    return 200 * hits / (sum(len(record.spans) for record in records) + sum(map(len, predicted)))


def timed(function: Callable[..., object], *arguments: object) -> float:
    began = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - began


def in_turns(inputs: Sequence, *rivals: Callable) -> list[list[float]]:
    """Each rival's seconds on each input. They take turns, so that a drift in the machine's speed hits all alike."""
    for rival in rivals:
        rival(inputs[0])
    return list(map(list, zip(*([timed(rival, one) for rival in rivals] for one in inputs), strict=True)))


def mention(record: Record, span: Span) -> str:
    return record.text[span.start : span.end]
