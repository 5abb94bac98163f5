"""What a model's card says of its training. Nothing in it names a path on the trainer's machine."""

import shlex
from argparse import Namespace
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from amn_ner.training.checkpoints import HOUSEKEEPING_FLAGS

_PATHS = ("train_file", "validation_file", "unlabelled_file", "output_dir", "word_vectors")
_HUB_IDS_OR_PATHS = ("model_name_or_path", "dataset_name", "teacher")


def training_summary(args: Namespace, earlier: Mapping[str, Any]) -> dict[str, Any]:
    """`earlier` is the summary of the model that training goes on from, if any."""
    flags = {name: value for name, value in vars(args).items() if value is not None and name not in HOUSEKEEPING_FLAGS}
    on_hub = {name: flags[name] for name in _HUB_IDS_OR_PATHS if name in flags and not Path(flags[name]).exists()}
    if earlier:
        del flags["recipe"]  # the earlier model's settings hold
    shown = flags | {name: name.upper() for name in (*_PATHS, *_HUB_IDS_OR_PATHS) if name in flags} | on_hub
    lines = [f"--{name} {shlex.quote(' '.join(str(value).split()))}" for name, value in shown.items()]
    return {
        "command": " \\\n    ".join(["amn-ner train", *lines]),
        "base_model": on_hub.get("model_name_or_path", earlier.get("base_model")),
        "dataset": None if args.validation_file else on_hub.get("dataset_name"),
    }
