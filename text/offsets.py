"""Offsets as browsers count them, in UTF-16 units, and the check of a span against its stated text."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

from .errors import UserError
from .records import Span


def utf16_offsets(text: str) -> list[int]:
    """The UTF-16 offset of each code point, and of the end."""
    return list(accumulate((1 + (char > "\uffff") for char in text), initial=0))


def from_utf16(text: str, spans: Sequence[Span]) -> list[Span] | None:
    """The spans in code points, or None if they cannot be UTF-16 offsets."""
    index = {offset: position for position, offset in enumerate(utf16_offsets(text))}
    if all(span.start in index and span.end in index for span in spans):
        return [Span(index[start], index[end], label) for start, end, label in spans]
    return None


def check_mention(text: str, span: Span, mention: Any, hint: str = "") -> None:
    if mention is not None and (found := text[span.start : span.end]) != mention:
        raise UserError(f"the mention {mention!r} does not match its offsets, where the text has {found!r}{hint}")
