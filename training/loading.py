"""Load a saved model with the installed code, and say in one message why it cannot be done."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import transformers
from transformers import PreTrainedConfig, PreTrainedTokenizerFast

from amn_ner.configuration_amn import AMNConfig, check_format_version
from amn_ner.modeling_amn import AMNForTokenClassification, register_auto_classes
from amn_ner.records_amn import UserError
from amn_ner.storage_amn import CONFIG_FILE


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
        if settings.get("model_type") != AMNConfig.model_type:
            return False
        check_format_version(settings["format_version"], name)
    return True


def load_model(name: str) -> tuple[AMNForTokenClassification, Any]:
    """The model and its tokenizer."""
    if not is_ours(name):
        raise UserError(f"{name} is not an amn-ner model; make one with `amn-ner train`")
    register_auto_classes()
    with loading(name):
        model, report = AMNForTokenClassification.from_pretrained(name, output_loading_info=True)
        if report["missing_keys"]:
            raise ValueError(f"the weights lack {min(report['missing_keys'])}")
        return model, PreTrainedTokenizerFast.from_pretrained(name)
