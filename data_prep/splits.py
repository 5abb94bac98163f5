"""Hold whole records out of training."""

import random
from collections.abc import Sequence

from amn_ner.text.records import Record

_CALIBRATION_SHARE = 0.03
_MAX_CALIBRATION_RECORDS = 1000
_MIN_CALIBRATION_ENTITIES = 200


def hold_out(records: Sequence[Record], count: int, seed: int) -> tuple[list[Record], list[Record]]:
    """The rest, and `count` random records, both in their order."""
    held = set(random.Random(seed).sample(range(len(records)), count))
    return (
        [record for index, record in enumerate(records) if index not in held],
        [record for index, record in enumerate(records) if index in held],
    )


def calibration_split(records: Sequence[Record], seed: int) -> tuple[list[Record], list[Record]]:
    """Hold out at most 3% of the records to fit the temperature on, or none if they would be too few to tell."""
    rest, held = hold_out(records, min(int(_CALIBRATION_SHARE * len(records)), _MAX_CALIBRATION_RECORDS), seed)
    if sum(len(record.spans) for record in held) < _MIN_CALIBRATION_ENTITIES:
        return list(records), []
    return rest, held
