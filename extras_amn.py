"""Optional packages."""

import importlib
from types import ModuleType

from .records_amn import UserError


def import_extra(name: str, extra: str) -> ModuleType:
    """Import an optional package. transformers would demand it of everyone if it saw an import statement."""
    try:
        return importlib.import_module(name)
    except ImportError:
        raise UserError(f"this needs {name.split('.')[0]}: install it, or amn-ner's `{extra}` extra") from None
