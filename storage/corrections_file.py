"""`corrections.json`."""

import json
import os
from collections.abc import Sequence
from pathlib import Path

from ..memory.corrections import Corrections, Taught, check_correction
from ..text.errors import UserError
from ..text.records import Record, Span
from ..text.settings import NewerFormatError, check_format_version

# Apart from the checkpoint's, since an older checkpoint's own code must read what a newer release teaches it.
_FORMAT_VERSION = 1


def read_corrections(path: str | os.PathLike[str], types: Sequence[str] | None = None) -> Corrections:
    """Checked against a model's types, if they are given."""
    try:
        stored = json.loads(Path(path).read_bytes())
        check_format_version(stored["format_version"], str(path), _FORMAT_VERSION)
        taught = [
            Taught(Record.from_dict(item), tuple(Span(*span) for span in item["predicted"]))
            for item in stored["taught"]
        ]
        corrections = Corrections({item.record.text: item for item in taught}, dict(stored["rules"]))
        if types is not None:
            for record in map(Record.from_dict, corrections.as_records()):
                check_correction(record, types, record.always)
            if unknown := {span.label for item in taught for span in item.predicted} - set(types):
                raise ValueError(f"the model has no type {min(unknown)!r}")
        return corrections
    except NewerFormatError:
        raise
    except (ValueError, KeyError, TypeError) as error:
        raise UserError(f"{path} is damaged ({error}); restore it, or delete it to drop the corrections") from None


def write_corrections(corrections: Corrections, path: str | os.PathLike[str]) -> None:
    stored = {
        "format_version": _FORMAT_VERSION,
        "taught": [{**item.record.to_dict(), "predicted": item.predicted} for item in corrections.taught.values()],
        "rules": corrections.rules,
    }
    Path(path).write_text(json.dumps(stored, ensure_ascii=False), encoding="utf-8")
