"""The `checkpoint-<step>` folders within a model's folder."""

import shutil
from pathlib import Path

STATE_FILE = "training_state.pt"
PARTIAL = ".checkpoint-partial"


def step_of(checkpoint: Path) -> int:
    return int(checkpoint.name.removeprefix("checkpoint-"))


def checkpoints_in(folder: Path) -> list[Path]:
    """Oldest first."""
    found = (path for path in folder.glob("checkpoint-*") if path.name.removeprefix("checkpoint-").isdecimal())
    return sorted(found, key=step_of)


def remove_partial(folder: Path) -> None:
    shutil.rmtree(folder / PARTIAL, ignore_errors=True)
