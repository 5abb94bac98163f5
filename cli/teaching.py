"""`remember` and `forget`."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

import click

from amn_ner.cli import options
from amn_ner.data_prep.options import ReadOptions
from amn_ner.data_prep.reading import name_and_type, only_labelled, read_records
from amn_ner.data_prep.writing import json_line
from amn_ner.storage.folder import CONFIG_FILE, staged
from amn_ner.text.errors import UserError
from amn_ner.text.records import Record

if TYPE_CHECKING:
    from amn_ner.pipeline_amn import AMNPipeline

logger = logging.getLogger("amn_ner")
_output_dir = click.option(
    "--output_dir", type=click.Path(file_okay=False, path_type=Path), help="Save here and leave MODEL as it is."
)


@click.command()
@click.argument("model")
@click.argument("file", required=False)
@click.option("--always", is_flag=True, help="Make hard rules of FILE's entities, or of its name<TAB>type lines.")
@click.option("--list", "show", is_flag=True, help="Print what was taught, as records.")
@_output_dir
@options.reading
def remember(
    model: str,
    file: str | None,
    always: bool,
    show: bool,
    output_dir: Path | None,
    reading: ReadOptions,
) -> None:
    """Teach the labelled texts in FILE, without training."""
    if show == bool(file):
        raise click.UsageError("Give either FILE or --list.")
    if not file:
        for item in options.load_pipeline(model).list_corrections():
            print(json_line(item))
        return
    records = list(read_records(file, reading, otherwise="names" if always else "conll"))
    records = records and only_labelled(file, records, reading)
    with _changing(model, output_dir) as ner:
        ner.remember(records, always=always)


@click.command()
@click.argument("model")
@click.argument("file", required=False)
@click.option("--training", is_flag=True, help="Also erase every memory sentence that holds one of the texts.")
@click.option("--all", "everything", is_flag=True, help="Erase the whole memory and every correction.")
@_output_dir
@options.reading
def forget(
    model: str,
    file: str | None,
    training: bool,
    everything: bool,
    output_dir: Path | None,
    reading: ReadOptions,
) -> None:
    """Remove the corrections that FILE names, as records or plain lines.

    Erasing in place also reaches the folder's checkpoints, from which training can then not resume.
    """
    if everything == bool(file):
        raise click.UsageError("Give either FILE or --all.")
    records = list(read_records(file, reading, otherwise="text")) if file else []

    def apply(ner: "AMNPipeline") -> Sequence[str]:
        if everything:
            ner.forget_all()
            return []
        types = ner.model.config.types
        return ner.forget(
            [_without_type(record, types) for record in records if record.text.strip()], training=training
        )

    with _changing(model, output_dir) as ner:
        if unmatched := apply(ner):
            hint = "" if training else "; --training also looks in the memory"
            logger.warning("%d text(s) matched nothing, the first %r%s.", len(unmatched), unmatched[0][:30], hint)
    if (training or everything) and not output_dir:
        from amn_ner.training.checkpoints import STATE_FILE, checkpoints_in, remove_partial

        remove_partial(Path(model))
        for checkpoint in checkpoints_in(Path(model)):
            with _changing(str(checkpoint), None) as ner:
                memory = ner.model.memory.sentences
                apply(ner)
                if ner.model.memory.sentences is not memory:
                    (checkpoint / STATE_FILE).unlink(missing_ok=True)  # it holds the cache of the erased texts' states


def _without_type(record: Record, types: Sequence[str]) -> Record:
    """A `name<TAB>type` line names that rule."""
    columns = name_and_type(record.text)
    return Record(columns[0]) if len(columns) == 2 and columns[1] in types and not record.labelled else record


@contextmanager
def _changing(model: str, output_dir: Path | None) -> Iterator["AMNPipeline"]:
    """Load a model and save what changed, under a lock so that two commands do not undo each other."""
    from filelock import FileLock

    from amn_ner.storage.corrections_file import write_corrections
    from amn_ner.storage.folder import CORRECTIONS_FILE

    folder = output_dir or Path(model)
    in_place = folder.resolve() == Path(model).resolve()
    if in_place and not folder.is_dir():
        raise UserError(f"{model} is not a folder; to change a model from the Hub, give --output_dir")
    if not in_place and (folder / CONFIG_FILE).exists():
        raise UserError(f"{folder} already holds a model; choose another --output_dir")
    with FileLock(folder / ".lock") if in_place else nullcontext():
        ner = options.load_pipeline(model)
        memory = ner.model.memory.sentences
        yield ner
        corrections = ner.model.memory.corrections
        if in_place and ner.model.memory.sentences is memory:
            with staged(folder) as scratch:
                write_corrections(corrections, scratch / CORRECTIONS_FILE)
        else:
            ner.save_pretrained(folder)
    logger.info(
        "%s now has %d taught text(s), %d rule(s) and %d memory sentence(s).",
        *(folder, len(corrections.taught), len(corrections.rules), len(ner.model.memory.sentences)),
    )
