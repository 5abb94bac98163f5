"""Label Studio's annotations as corrections that can be taken back.

It reports a deletion by number alone, so a correction's id names its annotation. Where a text was labelled more than
once, the id lists every labelling, and deleting one brings the others back. So this is saved and erased with the text.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from amn_ner.memory.memory import Memory
from amn_ner.tagging.tagger import Tagger
from amn_ner.text.records import Record

_ID = re.compile(r"label-studio:(?P<project>[^/]+)/(?P<task>\d+)/(?P<annotation>\d+)")


def annotation_id(project: str, task: int, annotation: int) -> str:
    return f"label-studio:{project}/{task}/{annotation}"


def revised(tagger: Tagger, project: str, kind: str, numbers: Collection[int], new: Sequence[Record]) -> Memory:
    """Without what some of a project's tasks or annotations taught, and then with the new records.

    Args:
        kind: What the numbers are of: "task" or "annotation".
    """

    def stays(labelling: Record) -> bool:
        source = _ID.fullmatch(str(labelling.id))
        return not (source and source["project"] == project and int(source[kind]) in numbers)

    memory, changed = tagger.memory, {}
    texts = {record.text for record in new}
    for text, record in memory.corrections.taught.items():
        if not all(map(stays, labellings := _labellings(record))) or text in texts:
            changed[text] = list(filter(stays, labellings))
    for record in new:
        changed.setdefault(record.text, []).append(record)
    if not changed:
        return memory
    others = {text: record for text, record in memory.corrections.taught.items() if not changed.get(text)}
    memory = replace(memory, corrections=replace(memory.corrections, taught=others))
    records = [record for labellings in changed.values() for record in _under_one_id(labellings)]
    if records:
        memory = replace(tagger, memory=memory).remember(records, new_types=True).memory
    gone = [Record(text) for text, labellings in changed.items() if not labellings]
    return memory.without(gone, False, tagger.settings.trained_types)[0]


def _labellings(record: Record) -> list[Record]:
    """Oldest first."""
    if isinstance(record.id, dict) and record.id.keys() == {"labellings"}:
        return [Record.from_dict({**one, "text": record.text}) for one in record.id["labellings"]]
    return [record]


def _under_one_id(labellings: list[Record]) -> list[Record]:
    """Taught in order, each overrules the earlier ones for its own types."""
    if len(labellings) < 2:
        return labellings
    listed: list[dict[str, Any]] = [
        {key: value for key, value in one.to_dict().items() if key != "text"} for one in labellings
    ]
    return [replace(one, id={"labellings": listed}) for one in labellings]
