"""Label Studio's JSON and JSON-MIN exports."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from amn_ner.text.errors import UserError
from amn_ner.text.offsets import check_mention, from_utf16
from amn_ner.text.records import Record, Span, as_offset, check_text

_BOOKKEEPING = {"id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time"}


def is_task(item: Mapping[str, Any]) -> bool:
    return isinstance(item.get("data"), Mapping) or "annotation_id" in item or bool(_minimal_regions(item))


def read_task(item: Mapping[str, Any], notes: Counter[str]) -> Record:
    """A task with only cancelled annotations, or none, is unlabelled. Predictions are never labels."""
    if not isinstance(item.get("data"), Mapping):
        # JSON-MIN shows a skipped task and one without entities alike, so neither counts as labelled.
        regions = _minimal_regions(item)
        data = {key: value for key, value in item.items() if key not in _BOOKKEEPING}
        return _record(data, regions, None, item.get("id"), bool(regions), notes)

    annotations = item.get("annotations") or item.get("completions") or []
    done = [one for one in annotations if not (one.get("was_cancelled") or one.get("skipped"))]
    if len(done) > 1:
        notes["tasks have several annotations; the ground truth was read, or else the last updated"] += 1
    chosen: Mapping[str, Any] = max(reversed(done), key=_recency, default={})
    results = [result for result in chosen.get("result") or () if "start" in (result.get("value") or {})]
    if len(targets := {result.get("to_name") for result in results}) > 1:
        raise UserError("the task labels more than one text; only one can be read")
    regions = [result["value"] for result in results]
    return _record(item["data"], regions, next(iter(targets), None), item.get("id"), bool(done), notes)


def row_rank(row: Mapping[str, Any]) -> tuple[bool, tuple[bool, str]]:
    """Of JSON-MIN's rows for one task, the highest is read."""
    return bool(_minimal_regions(row)), _recency(row)


def _recency(annotation: Mapping[str, Any]) -> tuple[bool, str]:
    return bool(annotation.get("ground_truth")), str(annotation.get("updated_at") or annotation.get("created_at") or "")


def _minimal_regions(item: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    lists = (value for value in item.values() if isinstance(value, list))
    return [one for value in lists for one in value if isinstance(one, Mapping) and "labels" in one and "start" in one]


def _record(
    data: Mapping[str, Any],
    regions: Sequence[Mapping[str, Any]],
    target: str | None,
    identity: Any,
    labelled: bool,
    notes: Counter[str],
) -> Record:
    if any("startOffset" in region for region in regions):
        raise UserError("the regions lie in HTML or paragraphs; only labels on a <Text> tag can be read")
    marked = [(region, label) for region in regions for label in _labels(region)]
    spans = [Span(as_offset(region["start"]), as_offset(region["end"]), label) for region, label in marked]
    # A region's other controls, such as choices, repeat its offsets.
    places = {(as_offset(region["start"]), as_offset(region["end"])) for region in regions}
    if unlabelled := len(places - {span[:2] for span in spans}):
        notes["regions have no label and were left out"] += unlabelled
    mentions = [region.get("text") for region, _ in marked]

    # Some versions count UTF-16 units. The mentions tell which, and which field is the text.
    texts = _candidate_texts(data, target, any(mentions))
    for text in texts:
        check_text(text)
        for reading in (spans, from_utf16(text, spans)):
            if reading is not None and all(_fits(text, *pair) for pair in zip(reading, mentions, strict=True)):
                return Record(text, tuple(reading), identity, labelled)
    for span, mention in zip(spans, mentions, strict=True):
        if not _fits(texts[0], span, mention):
            check_mention(texts[0], span, mention, "; if the task holds a link to its text, export the text itself")
    return Record(texts[0], tuple(spans), identity, labelled)


def _labels(region: Mapping[str, Any]) -> list[str]:
    labels = region.get("labels") or []
    return [labels] if isinstance(labels, str) else labels


def _candidate_texts(data: Mapping[str, Any], target: str | None, can_verify: bool) -> list[str]:
    strings = {key: value for key, value in data.items() if isinstance(value, str)}
    if not strings:
        raise UserError('the task has no text under "data"')
    ranked = sorted(strings, key=lambda key: (key != target, key != "text", -len(strings[key])))
    return [strings[key] for key in (ranked if can_verify else ranked[:1])]


def _fits(text: str, span: Span, mention: str | None) -> bool:
    def squeezed(string: str) -> str:
        return "".join(string.replace("\\n", "").split())  # a region's text has its line feeds escaped

    return span.end <= len(text) and (mention is None or squeezed(text[span.start : span.end]) == squeezed(mention))
