"""Load a saved model with the installed code, and say in one message why it cannot be done."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import transformers
from transformers import PreTrainedConfig, PreTrainedTokenizerFast

from amn_ner.storage.folder import CONFIG_FILE
from amn_ner.text.errors import UserError
from amn_ner.text.settings import MODEL_TYPE, check_format_version


def quiet_transformers() -> None:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()


@contextmanager
def loading(name: str) -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except Exception as error:  # json, safetensors, tokenizers and the Hub client share no narrower class
        reason = " ".join(str(error).split())[:300] or type(error).__name__
        verdict = "it is damaged or incomplete" if Path(name).exists() else "it is no folder, and the Hub gave no model"
        raise UserError(f"cannot load {name}: {verdict} ({reason})") from None


def is_ours(name: str) -> bool:
    if Path(name).exists() and not Path(name, CONFIG_FILE).exists():
        raise UserError(f"{name} is not a model's folder: it has no {CONFIG_FILE}")
    with loading(name):
        settings = PreTrainedConfig.get_config_dict(name)[0]
        if settings.get("model_type") != MODEL_TYPE:
            return False
        check_format_version(settings["format_version"], name)
    return True


def load_model(model_class: Any, name: str) -> tuple[Any, Any]:
    """The model and its tokenizer."""
    if not is_ours(name):
        raise UserError(f"{name} is not an amn-ner model; make one with `amn-ner train`")
    with loading(name):
        model, report = model_class.from_pretrained(name, output_loading_info=True)
        if report["missing_keys"]:
            raise ValueError(f"the weights lack {min(report['missing_keys'])}")
        return model, PreTrainedTokenizerFast.from_pretrained(name)
