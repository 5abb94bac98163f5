"""Read a run's records, and say what training leaves out of them."""

import logging
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace

from amn_ner.data_prep.hub_datasets import read_dataset
from amn_ner.data_prep.options import ReadOptions
from amn_ner.data_prep.reading import read_labelled
from amn_ner.data_prep.splits import hold_out
from amn_ner.text.errors import UserError
from amn_ner.text.layout import plain_record
from amn_ner.text.records import Record, without_overlaps

logger = logging.getLogger("amn_ner")


def load_records(args: Namespace) -> tuple[list[Record], list[Record]]:
    """The training records, without layout and overlapping spans, and the validation records, as they are."""
    reading = ReadOptions.of(vars(args))
    validation: list[Record] = []
    if args.dataset_name:
        train, validation = read_dataset(args.dataset_name, args.dataset_config_name, reading)
    else:
        train = read_labelled(args.train_file, reading)
    if args.validation_file:
        validation = read_labelled(args.validation_file, reading)
    if args.validation_split_percentage and not validation:
        count = max(round(len(train) * args.validation_split_percentage / 100), 1)
        train, validation = hold_out(train, count, args.seed)
        if not validation:
            logger.warning("Nothing is held out for validation, since each text has some type's only examples.")
    if not any(record.spans for record in train):
        raise UserError(f"{args.train_file or args.dataset_name} leaves no entity to train on")
    return _flattened([plain_record(record)[0] for record in train]), validation


def _flattened(records: Sequence[Record]) -> list[Record]:
    flat = [replace(record, spans=tuple(without_overlaps(record.spans))) for record in records]
    lost = [
        old.place_of(span)
        for old, new in zip(records, flat, strict=True)
        for span in sorted({*old.spans} - {*new.spans})
    ]
    if lost:
        logger.warning(
            "Left out %d overlapping span(s), the first at %s. Of spans that overlap, the longest is kept; on a tie "
            "the earliest, then the type that sorts first.",
            len(lost),
            lost[0],
        )
    return flat
