"""How to read a user's file: the flags that every command and the training script share."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

OBJECT_FORMATS = ("records", "cluener", "tokens", "doccano", "doccano-utf16", "label-studio")
INPUT_FORMATS = (*OBJECT_FORMATS, "conll", "weibo", "brat", "text", "names")


def _flag(description: str, choices: tuple[str, ...] | None = None, metavar: str | None = None) -> Any:
    return field(default=None, metadata={"help": description, "choices": choices, "metavar": metavar})


@dataclass(frozen=True)
class ReadOptions:
    """Each field is a flag of the same name that takes one string."""

    input_format: str | None = _flag("Default: told from the content.", INPUT_FORMATS)
    encoding: str | None = _flag("Default: UTF-8.")

    @classmethod
    def of(cls, flags: Mapping[str, Any]) -> "ReadOptions":
        return cls(**{name: flags[name] for name in READ_FLAGS})


READ_FLAGS = {one.name: one.metadata for one in fields(ReadOptions)}
AS_IT_IS = ReadOptions()
