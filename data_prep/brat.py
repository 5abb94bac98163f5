"""brat standoff: a `.txt` and an `.ann` file for each document."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from amn_ner.data_prep.sources import at, numbered_lines, place
from amn_ner.text.errors import UserError
from amn_ner.text.records import Record, Span

_TEXT_BOUND = re.compile(
    r"T\S*\t(?P<label>\S+) (?P<fragments>\d{1,12} \d{1,12}(?:;\d{1,12} \d{1,12})*)\t(?P<mention>.*)"
)
_OTHER_LINE = re.compile(r"[REAMN#*]\S*\t|\s*$")


class _Annotation(NamedTuple):
    where: str
    label: str
    fragments: list[tuple[int, int]]
    mention: str

    def text_in(self, text: str) -> str:
        return " ".join(text[start:end] for start, end in self.fragments)

    def fits(self, text: str) -> bool:
        return self.fragments[-1][1] <= len(text) and "".join(self.text_in(text).split()) == "".join(
            self.mention.split()
        )


def read_brat(path: Path, encoding: str | None, notes: Counter[str]) -> Iterator[Record]:
    """One record for each document in a folder and below it, or for one `.ann` file."""
    folder = path if path.is_dir() else path.parent
    files = [file for file in path.rglob("*") if not file.name.startswith(".")] if path.is_dir() else [path]
    if not any(file.suffix == ".ann" for file in files):
        raise UserError(f"{path} is read as brat, but holds no .ann file")
    for text_file in sorted({file.with_suffix(".txt") for file in files if file.suffix in (".ann", ".txt")}):
        identity = text_file.relative_to(folder).with_suffix("").as_posix()
        yield _document(text_file, identity, encoding, notes)


def _document(text_file: Path, identity: str, encoding: str | None, notes: Counter[str]) -> Record:
    raw = "".join(line for _, line in numbered_lines(str(text_file), encoding, verbatim=True))
    ann_file = text_file.with_suffix(".ann")
    annotations = list(_annotations(str(ann_file), encoding)) if ann_file.exists() else []
    # brat counts a byte order mark and carriage returns, but an editor or git may have added them since.
    bare = raw.removeprefix("\ufeff")
    text = max((bare, raw, bare.replace("\r\n", "\n")), key=lambda text: sum(item.fits(text) for item in annotations))
    places: dict[Span, str] = {}
    for item in annotations:
        if not item.fits(text):
            raise UserError(
                f"{item.where}: the mention {item.mention!r} does not match its offsets, where {text_file.name} has "
                f"{item.text_in(text)!r}"
            )
        fragments = item.fragments
        if all(not text[left[1] : right[0]].strip() for left, right in pairwise(fragments)):
            fragments = [(fragments[0][0], fragments[-1][1])]
        else:
            notes["discontinuous entities were read as one span for each fragment"] += 1
        with at(item.where):
            spans = Record(text, tuple(Span(start, end, item.label) for start, end in fragments)).spans
        places.update(dict.fromkeys(spans, item.where))
    # brat makes an empty .ann for every document, whether or not anyone has opened it.
    with at(where := place(str(text_file), 1)):
        return Record(text, tuple(places), identity, labelled=bool(annotations), where=where, span_places=places)


def _annotations(path: str, encoding: str | None) -> Iterator[_Annotation]:
    for number, line in numbered_lines(path, encoding):
        if match := _TEXT_BOUND.fullmatch(line):
            fragments = sorted((int(start), int(end)) for start, end in map(str.split, match["fragments"].split(";")))
            yield _Annotation(place(path, number), match["label"], fragments, match["mention"])
        elif not _OTHER_LINE.match(line):
            raise UserError(f"{place(path, number)}: expected an id, a tab, 'type start end', a tab and the mention")
