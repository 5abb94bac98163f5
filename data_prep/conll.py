"""Tagged tokens: CoNLL columns, and `tokens` with `ner_tags`."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby, islice
from typing import Any

from amn_ner.data_prep.sources import Line, at, place
from amn_ner.text.errors import UserError
from amn_ner.text.records import Record, Span

_TAG = re.compile(r"[Oo]|(?P<prefix>[BIMESLUbimeslu])[-_](?P<type>\S.*)")
_GLUED = re.compile(r"(\ufffd\ufffd|.)([0-9]+)")
_NOT_A_TOKEN = re.compile(r"-DOCSTART-|# ?[\w.]+ ?= ")
_SENTENCES_TO_JUDGE_BY = 50
_Sentence = list[tuple[int, list[str]]]


def _columns(line: str) -> list[str]:
    """A line that opens with a blank has a space as its token, unless the line is merely indented."""
    line = line.rstrip(" \t")
    if "\t" in line:
        token, *rest = line.split("\t")
        return [token.strip(" ") or " ", *(column.strip(" ") for column in rest if column.strip(" "))]
    columns = re.split(" +", line.lstrip(" "))
    return [" ", *columns] if line.startswith(" ") and len(columns) == 1 else columns


def looks_tagged(line: str) -> bool:
    columns = _columns(line)
    return bool(_NOT_A_TOKEN.match(line) or (len(columns) > 1 and _TAG.fullmatch(columns[-1])))


def read_conll(path: str, lines: Iterable[Line], glued: bool | None, notes: Counter[str]) -> Iterator[Record]:
    """The token is the first column, or the second after a running number, and the tag is the last.

    Args:
        glued: Whether each token ends in its position within its word, as in Weibo. None tells from the content.
    """
    sentences = _sentences(path, lines)
    sample = list(islice(sentences, _SENTENCES_TO_JUDGE_BY))
    column = int(all(map(_is_numbered, sample)))
    if glued is None:
        glued = _is_glued([columns[column] for sentence in sample for _, columns in sentence])
    for sentence in chain(sample, sentences):
        tokens = [columns[column] for _, columns in sentence]
        if glued:
            tokens = [_unglued(token, place(path, number)) for token, (number, _) in zip(tokens, sentence, strict=True)]
        with at(where := place(path, sentence[0][0])):
            record = tagged_record(tokens, [columns[-1] for _, columns in sentence], notes, where=where)
        yield record


def _sentences(path: str, lines: Iterable[Line]) -> Iterator[_Sentence]:
    token_lines = ((number, line) for number, line in lines if not _NOT_A_TOKEN.match(line))
    for blank, group in groupby(token_lines, lambda line: not line[1].strip()):
        if not blank:
            sentence = []
            for number, line in group:
                if not looks_tagged(line):
                    raise UserError(
                        f"{place(path, number)}: the tag is missing from {line[:40]!r}; expected a token, then a tag "
                        "such as O or B-LOC. If this is JSON, remove what stands before it; or see --input_format"
                    )
                sentence.append((number, _columns(line)))
            yield sentence


def _is_numbered(sentence: _Sentence) -> bool:
    first = int(sentence[0][1][0] == "1")
    return all(len(columns) > 2 and columns[0] == str(number) for number, (_, columns) in enumerate(sentence, first))


def _is_glued(tokens: list[str]) -> bool:
    if not tokens or all(token.isascii() for token in tokens):
        return False
    return tokens[0].endswith("0") and all(map(_GLUED.fullmatch, tokens))


def _unglued(token: str, where: str) -> str:
    if match := _GLUED.fullmatch(token):
        return match[1]
    raise UserError(f"{where}: {token!r} is not a character followed by its position; try --input_format conll")


def tagged_record(
    tokens: Sequence[str], tags: Sequence[Any], notes: Counter[str], identity: Any = None, where: str = ""
) -> Record:
    """Join the tokens. A tag that continues nothing of its type opens an entity."""
    if len(tokens) != len(tags):
        raise UserError(f"there are {len(tokens)} tokens but {len(tags)} tags")
    spans: list[Span] = []
    position, open_type = 0, None
    for token, tag in zip(tokens, tags, strict=True):
        if isinstance(tag, int):
            raise UserError("the tags are numbers without names; write them as O or B-LOC, or use --dataset_name")
        if not (match := _TAG.fullmatch(tag)):
            raise UserError(f"{tag!r} is not a tag such as O or B-LOC")
        prefix, end = (match["prefix"] or "O").upper(), position + len(token)
        if prefix in "IMEL" and match["type"] == open_type:
            spans[-1] = spans[-1]._replace(end=end)
        elif prefix != "O":
            spans.append(Span(position, end, match["type"]))
            if prefix in "IMEL":
                notes["tags continue no entity of their type, and were read as opening one"] += 1
        position, open_type = end, match["type"] if prefix in "BIM" else None
    return Record("".join(tokens), tuple(spans), identity, where=where)
