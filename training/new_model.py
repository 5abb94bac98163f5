"""Build an untrained model on a pretrained encoder."""

from argparse import Namespace
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from transformers import AutoConfig, AutoModel

from amn_ner.configuration_amn import CHOICES, AMNConfig
from amn_ner.data_prep.columns import piece_settings
from amn_ner.data_prep.tokenizer import character_tokenizer
from amn_ner.modeling_amn import AMNForTokenClassification
from amn_ner.records_amn import Record, UserError
from amn_ner.tags_amn import label_maps, type_of
from amn_ner.training.loading import loading
from amn_ner.training.recipes import RECIPES


def new_model(args: Namespace, records: Sequence[Record]) -> tuple[AMNForTokenClassification, Any]:
    """The model, with the records' types and an empty memory, and its tokenizer."""
    name, recipe = args.model_name_or_path, RECIPES[args.recipe]
    with loading(name):
        encoder_config = AutoConfig.from_pretrained(name, trust_remote_code=False)
        available = encoder_config.num_hidden_layers
        if args.encoder_layers and args.encoder_layers > available:
            raise UserError(f"--encoder_layers is {args.encoder_layers}, but the encoder has {available}")
        encoder_config.num_hidden_layers = min(args.encoder_layers or recipe.encoder_layers or available, available)
        tokenizer = character_tokenizer(name)
        encoder = AutoModel.from_pretrained(name, config=encoder_config, dtype=torch.float32)
    encoder_config.name_or_path = ""  # a local path is nobody else's business

    settings = {flag: getattr(args, flag) or getattr(recipe, flag) for flag in (*CHOICES, "num_memory")}
    limit = min(encoder_config.max_position_embeddings, tokenizer.model_max_length) - 2
    config = AMNConfig(
        encoder_config=encoder_config,
        self_attention=settings["retriever"] != "none",
        pad_token_id=tokenizer.pad_token_id,
        cls_token_id=tokenizer.cls_token_id,
        sep_token_id=tokenizer.sep_token_id,
        **label_maps(sorted({span.label for record in records for span in record.spans})),
        **piece_settings(records, limit, args.max_length),
        **settings,
        **recipe.config,
    )
    model = AMNForTokenClassification(config)
    pretrained = encoder.state_dict()
    model.encoder.load_state_dict({key: pretrained[key] for key in model.encoder.state_dict()})
    return model, tokenizer


@torch.no_grad()
def embed_types_from_mentions(model: AMNForTokenClassification) -> None:
    """Start each type's vector at the mean embedding of its mentions' characters, randomly projected to its width."""
    embeddings, vectors = model.encoder.get_input_embeddings().weight, model.label_embedding.types.weight
    kinds, token_ids = type_of(model.memory.tags) + 1, model.memory.token_ids
    counts = np.stack(
        [np.bincount(token_ids[kinds == kind], minlength=len(embeddings)) for kind in range(len(vectors))]
    )
    means = torch.nn.functional.normalize(torch.from_numpy(counts).float(), p=1) @ embeddings
    projected = (means - means.mean(0)) @ torch.randn(means.shape[1], vectors.shape[1])
    vectors.copy_(torch.nn.functional.normalize(projected) * vectors.norm(dim=1, keepdim=True))
