"""Read a run's records."""

import logging
from argparse import Namespace

from amn_ner.data_prep.hub_datasets import read_dataset
from amn_ner.data_prep.options import ReadOptions
from amn_ner.data_prep.reading import read_labelled
from amn_ner.data_prep.splits import hold_out
from amn_ner.text.errors import UserError
from amn_ner.text.layout import plain_record
from amn_ner.text.records import Record

logger = logging.getLogger("amn_ner")


def load_records(args: Namespace) -> tuple[list[Record], list[Record]]:
    """The training records, without layout, and the validation records, as they are."""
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
    return [plain_record(record)[0] for record in train], validation
