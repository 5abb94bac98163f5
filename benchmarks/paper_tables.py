"""The paper's Tables 4 to 7, its claims and its Figure 5, from the predictions that paper.py kept."""

import json
from pathlib import Path

from common import f1_gain_interval, load_predictions, print_table

from amn_ner.data_prep.reading import read_labelled
from amn_ner.evaluation.metrics import score
from amn_ner.evaluation.plots import plot_histories

# Each pair is a run and the run that it should beat.
CLAIMS = {
    "Memory helps the BiLSTM": ("bilstm", "bilstm-none"),
    "Memory helps the pretrained encoder": ("pos", "none"),
    "It does so beyond self-attention alone": ("pos", "self-attention"),
    "It does so beyond random sentences": ("pos", "random"),
    "Self-attention helps": ("pos", "pos-without-self-attention"),
    "It does so without a memory": ("self-attention", "none"),
    "Predicted categories beat part-of-speech distance": ("category", "pos"),
    "Gold categories help (an oracle)": ("category-oracle", "category"),
    "Address enhancement helps": ("address", "pos"),
    "Live states beat cached ones": ("live", "pos"),
}
RECALL_PAIRS = [("bilstm", "bilstm-none"), ("pos", "none"), ("category", "none")]
BY_TYPE = ("none", "pos", "category")
USUAL = ("precision", "recall", "f1")


def points(scores: dict, *keys: str) -> list[str]:
    return [f"{100 * scores[key]:.2f}" for key in keys]


def print_runs(scores: dict) -> None:
    rows = [[f"`{name}`", *points(one, *USUAL, "clue_f1")] for name, one in scores.items()]
    print_table(["Run", "Precision", "Recall", "F1", "CLUE F1"], rows)


def print_types(scores: dict, labels: list[str]) -> None:
    shown = {name: scores[name]["per_label"] for name in BY_TYPE if name in scores}
    print_table(
        ["Type", *(f"`{name}` {letter}" for name in shown for letter in ("P", "R", "F1"))],
        [[label, *(cell for one in shown.values() for cell in points(one[label], *USUAL))] for label in labels],
    )


def print_claims(gold: list, predicted: dict, scores: dict) -> None:
    rows = []
    for claim, (better, worse) in CLAIMS.items():
        if better in scores and worse in scores:
            low, high = f1_gain_interval(gold, [predicted[better]], [predicted[worse]])
            gain = f"{100 * (scores[better]['f1'] - scores[worse]['f1']):+.2f} ({low:+.2f} to {high:+.2f})"
            verdict = "holds" if low > 0 else "fails" if high < 0 else "too small to show"
            rows.append([claim, f"`{better}` − `{worse}`", gain, verdict])
    print_table(["Claim", "Runs", "F1 (95% interval)", "Verdict"], rows)


def print_recall_changes(scores: dict, labels: list[str]) -> None:
    rows = []
    for better, worse in RECALL_PAIRS:
        if better in scores and worse in scores:
            after, before = scores[better]["per_label"], scores[worse]["per_label"]
            changes = [100 * (after[label]["recall"] - before[label]["recall"]) for label in labels]
            rows.append([f"`{better}` − `{worse}`", *(f"{change:+.1f}" for change in changes)])
    print_table(["Recall", *labels], rows)


def plot_curves(results: Path, picture: Path) -> None:
    panels: dict[str, dict] = {}
    for path in sorted(results.glob("*.history.json")):
        name = path.name.removesuffix(".history.json")
        title = "BiLSTM" if name.startswith("bilstm") else "Pretrained encoder"
        panels.setdefault(title, {})[name] = json.loads(path.read_bytes())
    plot_histories(panels, picture)


def print_tables(dev: Path, runs: Path, names: list[str], plot: Path | None) -> None:
    gold = read_labelled(str(dev))
    predicted = {
        name: load_predictions(path, gold) for name in names if (path := runs / f"{name}.spans.jsonl").exists()
    }
    scores = {name: score(gold, spans) for name, spans in predicted.items()}
    labels = sorted({span.label for record in gold for span in record.spans})
    print_runs(scores)
    print_types(scores, labels)
    print_claims(gold, predicted, scores)
    print_recall_changes(scores, labels)
    if plot:
        plot_curves(runs, plot)
