"""Fit the precision, the batches and the caches to the hardware."""

import os

import torch


def fast_dtype(device: torch.device) -> torch.dtype:
    """Half precision where it is faster. On a CPU without instructions for it, it is 50 times slower."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    features = torch.cpu.get_capabilities()
    # Intel's vector instructions for bfloat16 are slower than its float32 ones; only its matrix unit gains.
    by_vectors = features.get("avx512_bf16") and "Intel" not in features.get("cpu_name", "")
    if device.type == "cpu" and (by_vectors or features.get("amx_bf16")):
        return torch.bfloat16
    return torch.float32


def computing_in(dtype: torch.dtype, device: torch.device) -> torch.autocast:
    """Mixed precision for inference. A pass uses each weight once, so a cache of cast weights would only take RAM."""
    return torch.autocast(device.type, dtype, enabled=dtype != torch.float32, cache_enabled=False)


def batch_limits(device: torch.device, dtype: torch.dtype, exported: bool) -> tuple[int, int]:
    """The most pieces and tokens to tag at once. On a CPU more would take RAM and gain no speed."""
    if device.type != "cpu":
        return 256, 8192
    return 32, 2048 if exported else 2560 // dtype.itemsize  # onnxruntime reuses its buffers


def limit_kernel_cache() -> None:
    """torch keeps a CPU kernel for each shape of input, which over many lengths takes hundreds of megabytes."""
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "8")
