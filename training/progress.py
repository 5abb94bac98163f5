"""Progress bars for the long parts of training."""

import logging
import sys

from tqdm import tqdm


def progress_bar(total: int, unit: str, initial: int = 0) -> tqdm:
    """Shown by the process that logs, and seldom when the output is a log file."""
    return tqdm(
        total=total,
        initial=initial,
        unit=unit,
        smoothing=0.02,
        mininterval=0.1 if sys.stderr.isatty() else 30,
        disable=not logging.getLogger("amn_ner").isEnabledFor(logging.INFO),
    )
