"""`convert` and `check`."""

from collections.abc import Sequence
from itertools import groupby

import click

from amn_ner.cli import options
from amn_ner.data_prep.options import ReadOptions
from amn_ner.data_prep.reading import only_labelled, read_labelled, read_records
from amn_ner.data_prep.writing import json_line

_SHOWN = 10


@click.command()
@click.argument("path")
@options.reading
def convert(path: str, reading: ReadOptions) -> None:
    """Print any supported file or brat folder as records."""
    records = list(read_records(path, reading))
    if not records or any(record.labelled for record in records):
        records = only_labelled(path, records, reading)
    for record in records:
        print(json_line(record.to_dict()))


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@click.option("--all", "show_all", is_flag=True, help=f"List every finding, not the worst {_SHOWN} of each kind.")
@options.as_json
@options.reading
def check(paths: Sequence[str], show_all: bool, as_json: bool, reading: ReadOptions) -> None:
    """Report what is in labelled data and what looks wrong, worst first."""
    from amn_ner.data_prep.audit import KINDS, audit, summary
    from amn_ner.evaluation.reports import printable, table

    files = {path: read_labelled(path, reading) for path in paths}
    summaries, findings = {path: summary(records) for path, records in files.items()}, audit(files)
    if as_json:
        listed = [{"kind": kind, "where": where, "message": message} for kind, where, message, _ in findings]
        print(json_line({"files": summaries, "findings": listed}))
        return
    for path, counts in summaries.items():
        print(
            f"{path}: {counts['records']} records ({counts['without_entities']} without entities), "
            f"{counts['entities']} entities, {counts['characters']} characters, longest text {counts['longest_text']}"
        )
        rows = ([label, *(f"{value:.10g}" for value in row.values())] for label, row in counts["types"].items())
        print(table(["type", "entities", "shortest", "median", "longest"], rows), end="\n\n")
    for kind, group in groupby(findings, lambda finding: finding.kind):
        found = list(group)
        print(f"{KINDS[kind]}: {len(found)}")
        for finding in found if show_all else found[:_SHOWN]:
            print(printable(f"  {finding.where}: {finding.message}"))
        print(f"  and {len(found) - _SHOWN} more; see --all\n" if len(found) > _SHOWN and not show_all else "")
    if not findings:
        print("Nothing looks wrong.")
