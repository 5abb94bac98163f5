"""White space and emoji beside a name are no part of it, unless the user's own labels take them in."""

import re
from collections.abc import Container

from .records import Span

_EMOJI = re.compile("[\u2600-\u27bf\u2b00-\u2bff\ufe0f\u20e3\U0001f000-\U0001faff\U000e0020-\U000e007f]")
Habit = tuple[str, str]  # a kind of character at an edge, and the type that has it there


def _kind(char: str) -> str:
    return "space" if char.isspace() else "emoji" if _EMOJI.match(char) else ""


def habits_of(first: str, last: str, label: str) -> set[Habit]:
    """Of a labelled name with these characters at its edges."""
    return {(kind, label) for kind in (_kind(first), _kind(last)) if kind}


def trimmed(text: str, span: Span, habits: Container[Habit]) -> Span | None:
    def is_stray(position: int) -> bool:
        return bool(kind := _kind(text[position])) and (kind, span.label) not in habits

    start, end, label = span
    while start < end and is_stray(start):
        start += 1
    while start < end and is_stray(end - 1):
        end -= 1
    return Span(start, end, label) if start < end else None
