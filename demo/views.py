"""The page's HTML. Every text and type name in it passes through `escape`."""

import json
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import Any
from urllib.parse import quote

Item = Mapping[str, Any]
CSS = """
#tagged { font-size: 1.3em; line-height: 2.1; white-space: pre-wrap; }
#tagged mark, #evidence mark { color: #111; border-radius: 4px; padding: 2px 4px; }
#tagged small { color: #333; font-size: 0.6em; margin-left: 0.4em; }
#evidence mark { background: #fde68a; }
#evidence table, #heat table, #evidence tr, #heat tr, #evidence :is(td, th), #heat :is(td, th) { border: 0; }
#evidence :is(td, th) { padding: 2px 14px 2px 0; text-align: left; }
#heat { overflow-x: auto; }
#heat :is(td, th) { padding: 0; min-width: 1.4em; line-height: 1.4; font-weight: normal; text-align: center; }
"""
_CONTEXT = 40


def tagged(text: str, entities: Sequence[Item], types: Sequence[str]) -> str:
    """Marks nest as the entities do. One that crosses another's end is closed there and opened again."""
    ordered = sorted(entities, key=lambda one: (one["start"], -one["end"]))
    parts, opened = [], list[Item]()
    for position in range(len(text) + 1):
        wanted = [one for one in ordered if one["start"] <= position < one["end"]]
        while opened != wanted[: len(opened)]:
            one = opened.pop()
            parts += [
                f"<small>{escape(one['entity_group'])} {one['score']:.2f}</small>" * (one["end"] == position),
                "</mark>",
            ]
        for one in wanted[len(opened) :]:
            parts.append(f'<mark style="background: hsl({137 * types.index(one["entity_group"]) % 360} 80% 85%)">')
        opened = wanted
        parts.append(escape(text[position : position + 1]))
    return "".join(parts)


def evidence(items: Sequence[Item]) -> str:
    if not items:
        return "<p>No sentence in the memory had a part in this.</p>"
    rows = []
    for item in items:
        text, start, end = item["text"], item["start"], item["end"]
        before, after = text[max(start - _CONTEXT, 0) : start], text[end : end + _CONTEXT]
        sentence = f"{escape(before)}<mark>{escape(text[start:end])}</mark>{escape(after)}"
        rows.append(_row("td", [f"{item['weight']:.2f}", item["source"], escape(item["label"]), sentence]))
    return f"<table>{_row('th', ['Weight', 'Source', 'Type', 'Sentence'])}{''.join(rows)}</table>"


def heat_map(piece: str, sentence: str, weights: Iterable[Iterable[float]]) -> str:
    rows = [
        f"<tr><th>{escape(char)}</th>"
        + "".join(f'<td title="{one:.2f}" style="background: rgb(37 99 235 / {one**0.5:.2f})"></td>' for one in row)
        + "</tr>"
        for char, row in zip(piece, weights, strict=True)
    ]
    caption = "<p>Attention from the text (down) to the memory sentence that this entity read most (across).</p>"
    return f"{caption}<table>{_row('th', ['', *map(escape, sentence)])}{''.join(rows)}</table>"


def download(records: Sequence[Item]) -> str:
    """A link that holds the file itself, so that the server stores nothing."""
    content = quote("".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records))
    link = f'<a download="corrections.jsonl" href="data:application/jsonl,{content}">Download your corrections</a>'
    return f"{link} ({len(records)}) for <code>amn-ner remember</code>." if records else ""


def _row(tag: str, cells: Iterable[str]) -> str:
    return "<tr>" + "".join(f"<{tag}>{cell}</{tag}>" for cell in cells) + "</tr>"
