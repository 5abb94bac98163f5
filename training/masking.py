"""Hide some characters from the encoder in training, so that it learns from a name's context and not only the name."""

import torch
from torch import Tensor, nn
from transformers import PreTrainedTokenizerBase


def mask_in_training(embeddings: nn.Embedding, tokenizer: PreTrainedTokenizerBase, share: float) -> None:
    """Only the embeddings see the mask, so the memory is still looked up by the real characters."""
    mask_id = tokenizer.unk_token_id if tokenizer.mask_token is None else tokenizer.mask_token_id

    def masked(module: nn.Module, inputs: tuple[Tensor]) -> Tensor:
        (token_ids,) = inputs
        if not module.training:
            return token_ids
        is_text = torch.isin(token_ids, token_ids.new_tensor(tokenizer.all_special_ids), invert=True)
        return token_ids.masked_fill(is_text & (torch.rand_like(token_ids, dtype=torch.float) < share), mask_id)

    embeddings.register_forward_pre_hook(masked)
