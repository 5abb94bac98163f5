"""Fit a training process to its machine."""

import logging
import os
import sys
from pathlib import Path

import datasets
import psutil
import torch
from accelerate import Accelerator, DistributedDataParallelKwargs, PartialState
from accelerate.utils import parse_flag_from_env

from amn_ner.network.backend import fast_dtype
from amn_ner.storage.loading import quiet_transformers
from amn_ner.text.machine import import_extra


def start_accelerator(threads: int | None, report_to: str | None, output_dir: Path) -> Accelerator:
    """Mixed precision follows the hardware, and only the main process reports."""
    # The first state that is made decides whether CPU processes join up, and it ignores the variable by itself.
    device = PartialState(cpu=parse_flag_from_env("ACCELERATE_USE_CPU")).device
    precision = {torch.bfloat16: "bf16", torch.float16: "fp16"}.get(fast_dtype(device), "no")
    tracker = None if report_to == "none" else report_to
    if tracker:
        import_extra("tensorboard", "tensorboard")
    accelerator = Accelerator(
        mixed_precision=precision,
        log_with=tracker,
        project_dir=output_dir,
        kwargs_handlers=[DistributedDataParallelKwargs(broadcast_buffers=False)],
    )
    # `accelerate launch`, known by its variable, leaves each process one thread unless it is told otherwise.
    if not threads and "ACCELERATE_MIXED_PRECISION" in os.environ and torch.get_num_threads() == 1:
        threads = max(_usable_cores() // int(os.environ.get("LOCAL_WORLD_SIZE", 1)), 1)
    if threads:
        torch.set_num_threads(threads)

    logging.basicConfig(format="%(message)s")
    logging.getLogger("amn_ner").setLevel(logging.INFO if accelerator.is_main_process else logging.ERROR)
    quiet_transformers()
    if not (accelerator.is_main_process and sys.stderr.isatty()):
        datasets.disable_progress_bars()
    return accelerator


def _usable_cores() -> int:
    physical = psutil.cpu_count(logical=False) or 1
    return min(physical, len(os.sched_getaffinity(0))) if hasattr(os, "sched_getaffinity") else physical
