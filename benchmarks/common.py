"""What the benchmarks share."""

import argparse
import json
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from amn_ner.evaluation.predictions import as_spans
from amn_ner.pipeline_amn import AMNPipeline
from amn_ner.records_amn import Record, Span


def arguments(description: str | None, *names: str) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    for name in names:
        parser.add_argument(name)
    return parser.parse_args()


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


def mention(record: Record, span: Span) -> str:
    return record.text[span.start : span.end]
