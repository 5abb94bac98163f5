"""Latin letters and digits are typed in two widths, and a model reads them all in one."""

import re

_SHIFT = ord("Ａ") - ord("A")
_HALF_RUN = re.compile(r"[0-9A-Za-z]+(?:[.\-&@#+/_%][0-9A-Za-z]+)*")
_FULL_RUN = re.compile("[０-９Ａ-Ｚａ-ｚ]+(?:[．－＆＠＃＋／＿％][０-９Ａ-Ｚａ-ｚ]+)*")


def in_width(text: str, full: bool = False) -> str:
    """As long as it was. Marks within a word or a number go with it."""
    runs, shift = (_HALF_RUN, _SHIFT) if full else (_FULL_RUN, -_SHIFT)
    return runs.sub(lambda run: "".join(chr(ord(char) + shift) for char in run[0]), text)


def is_mostly_full_width(text: str) -> bool:
    return sum(map(len, _FULL_RUN.findall(text))) > sum(map(len, _HALF_RUN.findall(text)))
