"""Write tagged texts as records, or as another tool takes them."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TextIO

from amn_ner.text.offsets import utf16_offsets
from amn_ner.text.records import Record

Entities = Sequence[Mapping[str, Any]]  # as the pipeline returns them


def json_line(value: Any) -> str:
    """Also escapes the line separators that JSON allows but `str.splitlines` cuts at."""
    line = json.dumps(value, ensure_ascii=False)
    return line.replace("\u2028", r"\u2028").replace("\u2029", r"\u2029").replace("\x85", r"\u0085")


def _identity(record: Record) -> dict[str, Any]:
    return {} if record.id is None else {"id": record.id}


def _record(record: Record, entities: Entities, index: int) -> dict[str, Any]:
    found = [
        {"start": one["start"], "end": one["end"], "label": one["entity_group"], "text": one["word"]}
        | {key: one[key] for key in ("score", "evidence") if key in one}
        for one in entities
    ]
    return {**_identity(record), "text": record.text, "entities": found}


def _clue(record: Record, entities: Entities, index: int) -> dict[str, Any]:
    label: dict[str, dict[str, list[list[int]]]] = {}
    for one in entities:
        label.setdefault(one["entity_group"], {}).setdefault(one["word"], []).append([one["start"], one["end"] - 1])
    return {"id": index, **_identity(record), "label": label}


def _doccano(record: Record, entities: Entities, index: int) -> dict[str, Any]:
    """doccano's page counts UTF-16 units. It keeps other keys as metadata, so the mark survives an export."""
    offsets = utf16_offsets(record.text)
    label = [[offsets[one["start"]], offsets[one["end"]], one["entity_group"]] for one in entities]
    mark = {"offsets": "utf-16"} if offsets[-1] != len(record.text) else {}
    return {**_identity(record), "text": record.text, "label": label, **mark}


def _label_studio(record: Record, entities: Entities, index: int) -> dict[str, Any]:
    result = [
        {
            "id": f"entity{number}",
            "from_name": "label",
            "to_name": "text",
            "type": "labels",
            "value": {"start": one["start"], "end": one["end"], "text": one["word"], "labels": [one["entity_group"]]},
            "score": one["score"],
        }
        for number, one in enumerate(entities)
    ]
    least_sure = min((one["score"] for one in entities), default=1.0)
    return {
        "data": {"text": record.text, **_identity(record)},
        "predictions": [{"model_version": "amn-ner", "score": least_sure, "result": result}],
    }


WRITERS: dict[str, Callable[[Record, Entities, int], dict[str, Any]]] = {
    "records": _record,
    "clue": _clue,
    "doccano": _doccano,
    "label-studio": _label_studio,
}


def write_tagged(tagged: Iterable[tuple[Record, Entities]], output_format: str, out: TextIO) -> None:
    """Write each text as it comes. If the input fails, what was written is still a valid file."""
    lines = (json_line(WRITERS[output_format](*pair, index)) for index, pair in enumerate(tagged))
    if output_format != "label-studio":
        for line in lines:
            print(line, file=out, flush=True)
        return
    out.write("[")
    try:
        for index, line in enumerate(lines):
            print("," if index else "", line, sep="\n", end="", file=out, flush=True)
    finally:
        print("\n]", file=out, flush=True)
