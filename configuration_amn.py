"""A model's settings, as transformers loads and saves them."""

from typing import Any, ClassVar

from transformers import AutoConfig, PreTrainedConfig

from .text.settings import FORMAT_VERSION, MODEL_TYPE, Settings, check_format_version


class AMNConfig(PreTrainedConfig, Settings):
    """Configuration of an associated memory network. `Settings` describes each field."""

    model_type = MODEL_TYPE
    sub_configs: ClassVar[dict[str, Any]] = {"encoder_config": AutoConfig}
    keys_to_ignore_at_inference: ClassVar[list[str]] = ["states", "memory_attention"]

    def __post_init__(self, **kwargs: Any) -> None:
        check_format_version(self.format_version, "the checkpoint")
        self.format_version = FORMAT_VERSION  # later settings default to what earlier versions did
        if not isinstance(self.encoder_config, PreTrainedConfig):
            self.encoder_config = AutoConfig.for_model(**(self.encoder_config or {"model_type": "bert"}))
        super().__post_init__(**kwargs)
        self.check()
        self.auto_map = {
            "AutoConfig": "configuration_amn.AMNConfig",
            "AutoModel": "modeling_amn.AMNModel",
            "AutoModelForTokenClassification": "modeling_amn.AMNForTokenClassification",
        }
        self.custom_pipelines = {
            task: {"impl": "pipeline_amn.AMNPipeline", "pt": ["AutoModelForTokenClassification"]}
            for task in ("token-classification", "ner")
        }
