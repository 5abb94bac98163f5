"""The model card. It never quotes the memory, so that erasing text need not reach it."""

import hashlib
import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from huggingface_hub import EvalResult, ModelCard, ModelCardData

from ..text.settings import Settings
from .folder import CARD_FILE, destination

MEMORY_WARNING = (
    "The memory holds the training sentences, so publishing the model publishes them, along with any corrections. "
    "`amn-ner forget MODEL --all` removes them."
)
_EXAMPLES = ("浙商银行的行长昨天在北京会见了记者。", "陈雨桐周末在杭州看了电影《流浪地球》。")
_METRICS = {"precision": "Precision", "recall": "Recall", "f1": "F1", "clue_f1": "CLUE F1"}
_SEAL = "<!-- Each save rewrites this card, until you edit it. {} -->\n"
_BODY = """
# {title}

Chinese named entity recognition with an associated memory network, trained with amn-ner. The model looks up labelled
sentences like its input and borrows their labels. It shows the examples behind each answer, and takes corrections
without retraining.

## Use

It needs `pip install torch transformers pytorch-crf{extras}`.

```python
from transformers import pipeline

ner = pipeline("token-classification", model={name}, trust_remote_code=True)
print(ner("{example}"))
```

Add `explain=True` for each entity's evidence. `ner.remember(records)` teaches corrections, given as
`{{"text", "entities": [{{"start", "end", "label"}}]}}`. The Hub's widget runs no custom code,
so it cannot run this model.

## Private text

**{warning}**{empty} The weights can still reveal training text.

## Types and scores

{scores}
{training}
## Limits

- No nested or overlapping entities.
- Text is cut at line and sentence ends into pieces of up to {max_length} characters. Within a longer sentence,
  an entity of more than {overlap} characters may be split.
- It knows only the types above, and will do worse on text unlike its training data.

## Citation

Ju, Li and Sun, "Chinese Fine-grained Name Entity Recognition Based on Associated Memory Networks", Journal of Software
32(8), 2021, doi 10.13328/j.cnki.jos.006114.

"""


def write_card(folder: Path, config: Settings, has_sentences: bool) -> None:
    """Write the card into a folder that is being saved, unless the user has one of their own there."""
    final = destination(folder)
    if (final / CARD_FILE).exists() and not _is_unedited((final / CARD_FILE).read_text("utf-8", "replace")):
        return
    summary = config.training_summary
    body = _BODY.format(
        title=_as_text(final.name),
        name=json.dumps(final.name, ensure_ascii=False),
        extras="".join(f" {name}" for name in config.extra_packages),
        example=_EXAMPLES[0],
        warning=MEMORY_WARNING,
        empty="" if has_sentences else " This model's memory is empty.",
        scores=_scores(config),
        training=f"\n## Training\n\n```sh\n{summary['command']}\n```\n" if "command" in summary else "",
        max_length=config.max_length,
        overlap=config.overlap,
    )
    text = str(ModelCard(f"---\n{_metadata(final.name, summary).to_yaml()}\n---\n{body}"))
    (folder / CARD_FILE).write_text(text + _seal(text), "utf-8")


def for_hub(card: str, repo_id: str, space_url: str | None = None) -> str:
    """The card with its snippet naming the repo, and with a link to its Space."""
    if _is_unedited(card):
        card = re.sub(r"(?m)^# .*", lambda _: f"# {_as_text(repo_id)}", card[: -len(_seal(""))], count=1)
    card = re.sub(r'(?m)^(ner = pipeline\("token-classification", model=)".*"', rf'\1"{repo_id}"', card, count=1)
    return f"{card.rstrip()}\n\n## Demo\n\n[Try the model in its Space]({space_url}).\n" if space_url else card


def _seal(text: str) -> str:
    return _SEAL.format(hashlib.sha256(text.encode()).hexdigest()[:12])


def _is_unedited(card: str) -> bool:
    text = card[: -len(_seal(""))]
    return card == text + _seal(text)


def _as_text(value: str) -> str:
    """Users' names must not become Markdown, HTML, links or formulas."""
    return re.sub(r"[\\`*\[\]<>|&~$#:@]|(?<![^\W_])_|(?<=www)\.", r"\\\g<0>", " ".join(value.split()))


def _metadata(name: str, summary: Mapping[str, Any]) -> ModelCardData:
    dataset = summary.get("dataset")
    results = [
        EvalResult("token-classification", dataset or "custom", dataset or "validation data", key, scores[key])
        for key in _METRICS
        if (scores := summary.get("scores"))
    ]
    return ModelCardData(
        pipeline_tag="token-classification",
        language="zh",
        library_name="transformers",
        base_model=summary.get("base_model"),
        datasets=dataset and [dataset],
        tags=["ner", "amn-ner", "custom_code"],
        widget=[{"text": text} for text in _EXAMPLES],
        model_name=" ".join(name.split()) if results else None,
        eval_results=results or None,
    )


def _scores(config: Settings) -> str:
    if not (scores := config.training_summary.get("scores")):
        return "".join(f"- {_as_text(label)}\n" for label in config.types) + "\nThe model was not validated."
    per_label = scores["per_label"]
    total = {**scores, "support": sum(row["support"] for row in per_label.values())}
    rows = [(_as_text(label), per_label.get(label)) for label in dict.fromkeys([*config.types, *per_label])]
    lines = [["Type", *_METRICS.values(), "Entities"], ["---", *["---:"] * 5]] + [
        [label, *(f"{100 * row[key]:.2f}" if row else "" for key in _METRICS), str(row["support"] if row else 0)]
        for label, row in [*rows, ("**All**", total)]
    ]
    table = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    return f"On the validation data at the end of training, before any later correction or erasure.\n\n{table}"
