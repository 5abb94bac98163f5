"""Write a model's folder so that an interruption never leaves a half-written model."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

CONFIG_FILE = "config.json"
WEIGHTS_FILE = "model.safetensors"
CORRECTIONS_FILE = "corrections.json"
ONNX_FILE = "encoder.onnx"
CARD_FILE = "README.md"
# The name is fixed so that the next save clears away what a killed one left, which may be private text.
_SCRATCH = ".saving"


def destination(folder: Path) -> Path:
    """The folder that a scratch folder's files are bound for. Any other folder is its own."""
    folder = Path(os.path.abspath(folder))
    return destination(folder.parent) if folder.name == _SCRATCH else folder


@contextmanager
def staged(folder: str | os.PathLike[str], other_model: bool = False) -> Iterator[Path]:
    """Give a scratch folder, then move each finished file from it into `folder`.

    Teaching and erasing each change files that are valid alone, so the model is whole between any two moves. The
    config comes last, so a new folder is not a model until everything is there.

    Args:
        other_model: The files belong to another model than the folder's, so the two must not pass for one.
    """
    scratch = Path(folder, _SCRATCH)
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir(parents=True)
    try:
        yield scratch
        files = sorted(scratch.iterdir(), key=lambda file: file.name == CONFIG_FILE)
        for file in files:
            with file.open("rb+") as handle:
                os.fsync(handle.fileno())
            file.chmod(scratch.stat().st_mode & 0o666)  # safetensors ignores the umask
        if other_model:
            Path(folder, CONFIG_FILE).unlink(missing_ok=True)
        for file in files:
            file.replace(Path(folder, file.name))
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
