import json

import pytest
from helpers import CASES, STORIES, load, marked, parse_jsonl, spans, write_jsonl
from hypothesis import given
from strategies import records

from amn_ner.evaluation.metrics import score


def test_a_repeated_mention_counts_twice_for_span_f1_and_once_for_clue_f1(cli, tmp_path):
    gold = CASES / "read/cluener_repeated_mention.json"
    (record,) = parse_jsonl(cli("convert", gold)[0])
    predicted = write_jsonl(tmp_path / "predicted", [{**record, "entities": record["entities"][:-1]}])
    scores = json.loads(cli("score", gold, predicted, "--json")[0])
    assert (scores["f1"], scores["clue_f1"]) == pytest.approx((0.8, 1.0))


def test_cluener_published_predictions(cli, data_dir):
    out, _ = cli("score", data_dir / "cluener/dev.json", data_dir / "cluener/dev_predictions.json")
    assert next(line for line in out.splitlines() if "(all)" in line).split()[3:] == ["64.57", "64.72", "3072"]


@given(records(overlapping=True), records(overlapping=True))
def test_span_f1_counts_exact_spans_even_when_they_overlap(gold, other):
    predicted = {*gold.spans[::2], *(span for span in other.spans if span.end <= len(gold.text))}
    expected = 2 * len(predicted & set(gold.spans)) / max(len(predicted) + len(gold.spans), 1)
    assert score([gold], [sorted(predicted)])["f1"] == pytest.approx(expected)


def test_confusion_sorts_each_kind_of_error(cli, tmp_path):
    gold = write_jsonl(tmp_path / "gold", [marked("[一|a][二|a][三四|$x^$][五|a]六")])
    predicted = write_jsonl(tmp_path / "predicted", [marked("[一|a][二|$x^$][三|a]四五[六|$x^$]")])
    assert json.loads(cli("score", gold, predicted, "--json", "--plot", tmp_path / "plot.png")[0])["confusion"] == {
        "matrix": {"a": {"a": 1, "$x^$": 1}, "$x^$": {"a": 0, "$x^$": 0}},
        "wrong_boundary": {"a": 0, "$x^$": 1},
        "missed": {"a": 1, "$x^$": 0},
        "spurious": {"a": 0, "$x^$": 1},
    }
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_the_errors_file_teaches_the_model(cli, model_dir, tmp_path):
    wrong = marked("周岚明天去[西安开会|geo-city]。")
    gold, errors = write_jsonl(tmp_path / "gold", [STORIES[0], wrong]), tmp_path / "errors"
    assert json.loads(cli("evaluate", model_dir, gold, "--errors_file", errors, "--json")[0])["f1"] < 1
    assert [item["text"] for item in parse_jsonl(errors.read_text("utf-8"))] == [wrong["text"]]
    cli("remember", model_dir, errors)
    assert spans(load(model_dir)(wrong["text"])) == spans(wrong["entities"])
    assert "overwrite" in cli("evaluate", model_dir, gold, "--errors_file", gold, status=2)[1]


def test_predictions_out_of_step_are_refused(cli, tmp_path):
    gold = write_jsonl(tmp_path / "gold", STORIES[:2])
    assert "line 1: the text differs" in cli("score", gold, write_jsonl(tmp_path / "a", STORIES[1::-1]), status=2)[1]
    assert "has 2 texts" in cli("score", gold, write_jsonl(tmp_path / "b", STORIES[:1]), status=2)[1]
