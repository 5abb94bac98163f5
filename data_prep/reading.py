"""Read any supported file or folder as records."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, repeat
from pathlib import Path

from amn_ner.data_prep.brat import read_brat
from amn_ner.data_prep.conll import looks_tagged, read_conll
from amn_ner.data_prep.objects import READERS, read_objects
from amn_ner.data_prep.options import AS_IT_IS, ReadOptions
from amn_ner.data_prep.sources import Line, at, json_values, numbered_lines, place
from amn_ner.text.errors import UserError
from amn_ner.text.records import Record, Span

logger = logging.getLogger("amn_ner")
_JSON = re.compile(r"""\s*(\{\s*(["'}]|$)|\[[\s\[]*(\{|\]\s*$|$))""")
_QUOTED = re.compile(r'"((?:[^"]|"")+)"')
_LINES_TO_JUDGE_BY = 20


def read_records(
    path: str,
    options: ReadOptions = AS_IT_IS,
    otherwise: str = "conll",
    texts: Sequence[str] = (),
) -> Iterator[Record]:
    """Stream the records of a file, a brat folder, or standard input (`-`).

    Args:
        otherwise: The format of lines that are neither JSON nor plainly CoNLL.
        texts: In order, for predictions that come without their texts.
    """
    notes: Counter[str] = Counter()
    input_format, encoding = options.input_format, options.encoding
    if input_format == "brat" or Path(path).is_dir() or (not input_format and path.endswith(".ann")):
        yield from read_brat(Path(path), encoding, notes)
    else:
        lines: Iterable[Line] = numbered_lines(path, encoding)
        name = input_format
        if name is None:
            name, lines = _judge(iter(lines), otherwise)
        if name == "json" or name in READERS:
            missing = chain(({"text": text} for text in texts), repeat({}))
            items = (
                (where, default | item if isinstance(item, dict) else item)
                for (where, item), default in zip(json_values(path, lines), missing, strict=False)
            )
            yield from read_objects(items, input_format, notes)
        elif name in ("conll", "weibo"):
            yield from read_conll(path, lines, name == "weibo" if input_format else None, notes)
        else:
            yield from _read_lines(path, lines, as_names=name == "names")
    report(path, notes)


def read_labelled(path: str, options: ReadOptions = AS_IT_IS) -> list[Record]:
    return only_labelled(path, list(read_records(path, options)), options)


def only_labelled(source: str, records: Sequence[Record], options: ReadOptions = AS_IT_IS) -> list[Record]:
    """Count and leave out the texts that nobody has labelled."""
    labelled = [record for record in records if record.labelled]
    if not labelled:
        detail = f"none of its {len(records)} texts is annotated" if records else "it is empty"
        raise UserError(f"{source} has no labels: {detail}")
    if len(labelled) < len(records):
        logger.warning(
            "Left out %d of %d texts that were skipped, cancelled or never annotated, the first at %s.",
            *(len(records) - len(labelled), len(records)),
            next(record.where for record in records if not record.labelled),
        )
    return labelled


def report(source: str, notes: Counter[str]) -> None:
    for note, count in notes.items():
        logger.warning("%s: %d %s.", source, count, note)


def _judge(lines: Iterator[Line], otherwise: str) -> tuple[str, Iterable[Line]]:
    """Tell the format from as few lines as will do, since they may be arriving through a pipe."""
    seen: list[Line] = []
    tagged: list[bool] = []
    for number, line in lines:
        seen.append((number, line))
        if not line.strip():
            continue
        if not tagged and _JSON.match(line):
            return "json", chain(seen, lines)
        tagged.append(looks_tagged(line))
        if not tagged[0] or len(tagged) == _LINES_TO_JUDGE_BY:
            break
    return "conll" if sum(tagged) > max(len(tagged) / 2, 1) else otherwise, chain(seen, lines)


def name_and_type(line: str) -> list[str]:
    """The columns of a line. A spreadsheet puts a cell in quotes if it holds one."""
    cells = (cell.strip() for cell in line.split("\t"))
    return [quoted[1].replace('""', '"') if (quoted := _QUOTED.fullmatch(cell)) else cell for cell in cells if cell]


def _read_lines(path: str, lines: Iterable[Line], as_names: bool) -> Iterator[Record]:
    for number, line in lines:
        if as_names and not line.strip():
            continue
        with at(where := place(path, number)):
            if as_names:
                if len(columns := name_and_type(line)) != 2:
                    raise UserError(f"expected a name, a tab and a type, not {line[:40]!r}")
                record = Record(columns[0], (Span(0, len(columns[0]), columns[1]),), where=where, always=True)
            else:
                record = Record(line, labelled=False, where=where)
        yield record
