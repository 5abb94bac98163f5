"""Chinese fine-grained named entity recognition with an associated memory network."""

import importlib
from typing import Any

# Loaded on first use, so that `amn-ner --help` does not wait for torch. That use also registers the Auto classes.
__all__ = ["AMNConfig", "AMNForTokenClassification", "AMNModel", "AMNPipeline"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'amn_ner' has no attribute {name!r}")
    modeling = importlib.import_module("amn_ner.modeling_amn")
    modeling.register_auto_classes()
    return getattr(importlib.import_module("amn_ner.pipeline_amn") if name == "AMNPipeline" else modeling, name)
