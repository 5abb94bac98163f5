"""Numbered lines and JSON values from a file, with errors that name the place."""

import json
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from typing import Any

from amn_ner.text.errors import UserError

STANDARD_INPUT = "-"
MAX_NESTING = 100
MAX_LINE_LENGTH = 500_000_000  # a whole export may stand on one line
Line = tuple[int, str]

_UNDECODED = re.compile("[\udc80-\udcff]")
_GAP = re.compile(r"[\s\ufeff]*")


def place(path: str, line: int) -> str:
    return f"{'standard input' if path == STANDARD_INPUT else path}, line {line}"


@contextmanager
def at(where: str) -> Iterator[None]:
    """Put the place in front of any error's message."""
    try:
        yield
    except UserError as error:
        raise UserError(f"{where}: {error}") from None


def numbered_lines(path: str, encoding: str | None, verbatim: bool = False) -> Iterator[Line]:
    """Lines without their ends or a byte order mark, unless `verbatim`."""
    name, from_pipe = encoding or "UTF-8", path == STANDARD_INPUT
    number, undecodable = 1, f"the text is not {name}; name its encoding, as in --encoding gb18030 or --encoding utf-16"
    try:
        source = sys.stdin.fileno() if from_pipe else path
        with open(source, encoding=name, errors="surrogateescape", newline="", closefd=not from_pipe) as file:
            for number in count(1):
                if not (line := file.readline(MAX_LINE_LENGTH)):
                    return
                if len(line) == MAX_LINE_LENGTH:
                    raise UserError(f"{place(path, number)}: a line is limited to {MAX_LINE_LENGTH:,} characters")
                if _UNDECODED.search(line):
                    raise UserError(f"{place(path, number)}: {undecodable}")
                if not verbatim:
                    line = (line.removeprefix("\ufeff") if number == 1 else line).rstrip("\r\n")
                yield number, line
    except UnicodeError:
        raise UserError(f"{place(path, number)}: {undecodable}") from None
    except LookupError:
        raise UserError(f"--encoding {name} is not a known text encoding") from None
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None


def json_values(path: str, lines: Iterable[Line]) -> Iterator[tuple[str, Any]]:
    """The values of JSON Lines, one at a time, or of an indented file. An outer array gives its items."""
    lines = iter(lines)
    for number, line in lines:
        opening = line.strip().removeprefix("\ufeff")
        if opening.startswith("[") or opening.endswith(("{", "[", ",")):
            line = "\n".join([line, *(rest for _, rest in lines)])
        yield from _values_in(line, path, number)


def _values_in(text: str, path: str, line: int) -> Iterator[tuple[str, Any]]:
    position, counted, in_array = _skip(text, 0), 0, False
    while position < len(text):
        line, counted = line + text.count("\n", counted, position), position
        if text[position] == ("]" if in_array else "["):
            in_array, position = not in_array, _skip(text, position + 1)
            continue
        where, too_deep = place(path, line), f"the record is nested more than {MAX_NESTING} levels deep"
        try:
            value, end = _DECODER.raw_decode(text, position)
        except json.JSONDecodeError as error:
            line += text.count("\n", position, error.pos)
            raise UserError(f"{place(path, line)}: not valid JSON: {error.msg} (column {error.colno})") from None
        except RecursionError:
            raise UserError(f"{where}: {too_deep}") from None
        except ValueError as error:
            raise UserError(f"{where}: {error}") from None
        if _is_too_deep(value):
            raise UserError(f"{where}: {too_deep}")
        yield where, value
        position = _skip(text, end)
        if text.startswith(",", position):
            position = _skip(text, position + 1)
    if in_array:
        raise UserError(f"{place(path, line)}: not valid JSON: the array is never closed; is the file cut short?")


def _skip(text: str, position: int) -> int:
    gap = _GAP.match(text, position)
    return gap.end() if gap else position


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    value: dict[str, Any] = {}
    for key, item in pairs:
        if value.setdefault(key, item) != item:
            raise UserError(f"the key {key!r} appears twice in one object, so one of its values would be lost")
    return value


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_NESTING + 1):
        containers = [
            item.values() if isinstance(item, dict) else item for item in level if isinstance(item, dict | list)
        ]
        if not containers:
            return False
        level = [item for container in containers for item in container]
    return True


_DECODER = json.JSONDecoder(object_pairs_hook=_without_repeats)
