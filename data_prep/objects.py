"""One JSON object, or one row of a data set, as a record."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from amn_ner.data_prep import label_studio
from amn_ner.data_prep.conll import tagged_record
from amn_ner.data_prep.sources import at
from amn_ner.text.errors import UserError
from amn_ner.text.offsets import check_mention, from_utf16
from amn_ner.text.records import Record, Span, as_offset, check_text

Item = Mapping[str, Any]
_DOCCANO_KEYS = ("label", "labels", "entities", "annotations")
_TAG_KEYS = ("ner_tags", "tags", "labels")


def _text(item: Item) -> str:
    text = item["text"] if item.get("text") is not None else item.get("data")
    if text is None and "text" in item:
        raise UserError('"text" is null')
    if text is None:
        raise UserError(f'found no "text" among the keys {", ".join(map(repr, item)) or "(none)"}')
    check_text(text)
    return text


def _record(item: Item, notes: Counter[str]) -> Record:
    record = Record.from_dict({**item, "text": _text(item)})
    for entity in item.get("entities") or ():
        span = Span(as_offset(entity["start"]), as_offset(entity["end"]), "")
        check_mention(record.text, span, entity.get("text"), '; correct the offsets, or the entity\'s "text"')
    return record


def _cluener(item: Item, notes: Counter[str]) -> Record:
    text, spans = _text(item), []
    for label, mentions in (item.get("label") or {}).items():
        for mention, places in (mentions or {}).items():
            for start, last in places or ():
                spans.append(Span(as_offset(start), as_offset(last) + 1, label))
                check_mention(text, spans[-1], mention, " (CLUENER's ends are inclusive)")
    return Record(text, tuple(spans), item.get("id"), item.get("label") is not None)


def _tokens(item: Item, notes: Counter[str]) -> Record:
    for key in _TAG_KEYS:
        if item.get(key) is not None:
            return tagged_record(item["tokens"], item[key], notes, item.get("id"))
    return Record("".join(item["tokens"]), id=item.get("id"), labelled=False)


def _doccano(item: Item, notes: Counter[str], utf16: bool = False) -> Record:
    text, lists = _text(item), [item[key] for key in _DOCCANO_KEYS if isinstance(item.get(key), list)]
    spans = [_doccano_span(one) for labels in lists for one in labels]
    # doccano's page counts UTF-16 units, scripts that fill it count code points, and the export does not say which.
    converted = from_utf16(text, spans)
    if converted is not None and converted != spans:
        if utf16 or item.get("offsets") == "utf-16" or any(span.end > len(text) for span in spans):
            spans = converted
        else:
            notes[
                "texts have an emoji or a rare character before a label. Offsets were read as code points; if these "
                "labels were made in doccano's page, use --input_format doccano-utf16"
            ] += 1
    elif converted is None and utf16:
        raise UserError("the offsets pass the end of the text or split a character, so they are not UTF-16 units")
    return Record(text, tuple(spans), item.get("id"), bool(lists))


def _doccano_span(entry: Any) -> Span:
    if isinstance(entry, Mapping):
        start, end, label = entry["start_offset"], entry["end_offset"], entry["label"]
    elif isinstance(entry, list) and len(entry) == 3:
        start, end, label = entry
    else:
        raise UserError(f"expected a label such as [start, end, type], not {entry!r}")
    # Early versions export the type's id.
    return Span(as_offset(start), as_offset(end), str(label) if isinstance(label, int) else label)


READERS: dict[str, Callable[[Item, Counter[str]], Record]] = {
    "records": _record,
    "cluener": _cluener,
    "tokens": _tokens,
    "doccano": _doccano,
    "doccano-utf16": partial(_doccano, utf16=True),
    "label-studio": label_studio.read_task,
}


def _format_of(item: Item) -> str:
    if label_studio.is_task(item):
        return "label-studio"
    entities = item.get("entities")
    if entities and isinstance(entities, list):
        return "records" if isinstance(entities[0], Mapping) and "start_offset" not in entities[0] else "doccano"
    if isinstance(item.get("label"), Mapping):
        return "cluener"
    if "tokens" in item and ("text" not in item or "ner_tags" in item or "tags" in item):
        return "tokens"
    return (
        "doccano" if any(isinstance(item.get(key), list) for key in _DOCCANO_KEYS if key != "entities") else "records"
    )


def read_objects(items: Iterable[tuple[str, Any]], input_format: str | None, notes: Counter[str]) -> Iterator[Record]:
    for where, item in _one_for_each_task(items, notes):
        with at(where):
            if not isinstance(item, Mapping):
                raise UserError(f"expected a JSON object, not {type(item).__name__}")
            name = input_format or _format_of(item)
            try:
                record = READERS[name](item, notes)
            except UserError:
                raise
            except KeyError as error:
                raise UserError(f"read as {name}, but the key {error} is missing") from None
            except (AttributeError, TypeError, ValueError) as error:
                raise UserError(f"read as {name}, but a value has the wrong shape ({error})") from None
        yield replace(record, where=where)


def _one_for_each_task(items: Iterable[tuple[str, Any]], notes: Counter[str]) -> Iterator[tuple[str, Any]]:
    """Label Studio's JSON-MIN has a row for each annotation. Other objects pass straight through."""
    rows: dict[str, tuple[str, Any]] = {}
    for where, item in items:
        if not (isinstance(item, Mapping) and "annotation_id" in item and "id" in item):
            yield where, item
            continue
        if earlier := rows.get(task := repr(item["id"])):
            notes["annotations were left out for another of the same task; the last updated with labels was read"] += 1
        if not earlier or label_studio.row_rank(item) >= label_studio.row_rank(earlier[1]):
            rows[task] = where, item
    yield from rows.values()
