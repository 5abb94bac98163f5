"""Choose a precision from what the hardware has."""

import torch


def fast_dtype(device: torch.device) -> torch.dtype:
    """Half precision where it has instructions of its own. On a CPU without them it is 50 times slower."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    features = torch.cpu.get_capabilities()
    if device.type == "cpu" and (features.get("avx512_bf16") or features.get("amx_bf16")):
        return torch.bfloat16
    return torch.float32
