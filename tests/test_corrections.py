import pytest
from helpers import STORIES, load, marked, parse_jsonl, spans, write_jsonl

from amn_ner.memory.corrections import Corrections, Taught
from amn_ner.memory.lessons import Lessons
from amn_ner.text.errors import UserError
from amn_ner.text.records import Record, Span

TEXTS = [item["text"] for item in STORIES]
RETYPED = marked("[周岚|人名]明天去[西安|人名]开会。")


def words(entities):
    return [(one["word"], one["entity_group"]) for one in entities]


@pytest.mark.parametrize(
    "text", ["周岚明天去西安开会。", "[周岚|geo-city]明天[去西安|geo-city]开会。", "[周岚|人名]明天去西安[开会|人名]。"]
)
def test_a_taught_sentence_comes_out_as_taught_alone_and_in_a_document(ner, text):
    taught = marked(text)
    ner.remember([taught])
    for before, after in [("", ""), (TEXTS[-1] * 9, TEXTS[-2]), ("听说" * 14, "是吗" * 30), ("好\n", "\n好")]:
        found = ner(before + taught["text"] + after, explain=True)
        inside = [one for one in found if one["end"] > len(before) and one["start"] < len(before + taught["text"])]
        assert [(s - len(before), e - len(before), label) for s, e, label in spans(inside)] == spans(taught["entities"])
        assert all(one["score"] == 1 and one["evidence"][0]["source"] == "correction" for one in inside)


def test_a_later_correction_replaces_the_earlier(ner):
    ner.remember([marked(RETYPED["text"])])
    ner.remember(RETYPED)
    assert ner.list_corrections() == [RETYPED]


def test_a_lone_miss_breaks_up_no_longer_name_and_false_entities_count_more_when_they_agree():
    def bonus(count, entities, predicted, unaided=()):
        taught = [Taught(Record(f"西安{number}", entities), predicted) for number in range(count)]
        return Lessons(Corrections().adding(taught, {}).taught).lessons_in("西安大学", unaided)[city].bonus

    city, longer = Span(0, 2, "geo-city"), [Span(0, 4, "school")]
    assert bonus(1, (city,), (), longer) == 0 < bonus(1, (city,), ()) == bonus(2, (city,), (), longer)
    assert bonus(1, (city,), (), [city._replace(label="人名")]) == bonus(1, (city,), ())
    assert bonus(5, (), (city,)) < 5 * bonus(1, (), (city,)) < 0


def test_hundreds_of_lessons_give_a_long_name_its_type_and_a_valid_score(ner):
    name = "西安的朋友在等唐果"
    ner.remember([marked(f"[{name}|人名]{number}") for number in range(300)])
    (entity,) = ner(f"{name}。")
    assert (entity["word"], entity["entity_group"]) == (name, "人名")
    assert 0.99 < entity["score"] <= 1


def test_a_miss_counts_less_where_the_memory_labels_the_string_otherwise(ner):
    assert (ner.model.memory.sentences.uses("西安", 0), ner.model.memory.sentences.uses("西安", 1)) == (
        (12, 12),
        (0, 12),
    )
    assert ner.model.memory.sentences.uses("朋友", 0) == (0, 17)
    corrections = Corrections().adding([Taught(Record("西安", (city := Span(0, 2, "geo-city"),)), ())], {})
    agreed, unknown, denied = (
        Lessons(corrections.taught).lessons_in("西安", (), lambda *_, uses=uses: uses)[city].bonus
        for uses in [(9, 9), (0, 0), (0, 9)]
    )
    assert agreed == unknown > denied > 0


def test_lessons_add_up_and_forgetting_restores_the_output(ner):
    before, other = ner(TEXTS, explain=True), "西安的朋友在等唐果。"
    people = ["周岚", "唐果", "许一鸣", "林小舟"]
    lessons = [
        marked(template.format(f"[{person}|人名]", "[西安|人名]"))
        for template in ("{}明天去{}开会。", "听说{}住在{}，是吗？")
        for person in people
    ]
    ner.remember(lessons[:1])
    assert ner(other)[0]["score"] < before[TEXTS.index(other)][0]["score"]
    ner.remember(lessons[1:])
    first = ner(other, explain=True)[0]
    assert (first["word"], first["entity_group"], first["evidence"][0]["source"]) == ("西安", "人名", "correction")
    assert ner.forget(lessons) == []
    assert ner(TEXTS, explain=True) == before


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        (marked("去[西安|planet]"), "no type 'planet'"),
        ({"text": "去西安", "entities": [{"start": s, "end": 3, "label": "人名"} for s in (0, 1)]}, "overlap"),
        ({"text": "去西安"}, "entities"),
    ],
)
def test_one_refused_correction_leaves_all_untaught(ner, record, cause):
    with pytest.raises(UserError, match=cause):
        ner.remember([RETYPED, record])
    assert ner.list_corrections() == []


def test_rules_hold_everywhere_longest_first(model_dir, cli, tmp_path):
    names = tmp_path / "names.tsv"
    names.write_text("\ufeff星河\t人名\r\n\r\n星河云杉\tgeo-city\r\n西安\t人名", "utf-8")
    cli("remember", model_dir, names, "--always")
    found = words(load(model_dir)("星河明天去星河云杉开会。听说周岚住在西安，是吗？"))
    assert found == [("星河", "人名"), ("星河云杉", "geo-city"), ("周岚", "人名"), ("西安", "人名")]
    cli("forget", model_dir, names)
    assert load(model_dir).list_corrections() == []


def test_a_rule_needs_an_entity(ner):
    with pytest.raises(UserError, match="no entity"):
        ner.remember([marked("西安")], always=True)


def test_listed_corrections_move_to_another_model(trained, model_dir, cli, tmp_path):
    cli("remember", model_dir, write_jsonl(tmp_path / "fix.jsonl", [RETYPED]))
    cli("remember", model_dir, write_jsonl(tmp_path / "rule.jsonl", [marked("去[云杉|人名]")]), "--always")
    listed = parse_jsonl(cli("remember", model_dir, "--list")[0])
    assert listed == [RETYPED, {**marked("[云杉|人名]"), "always": True}]
    cli("remember", trained, write_jsonl(tmp_path / "all.jsonl", listed), "--output_dir", tmp_path / "other")
    assert load(tmp_path / "other").list_corrections() == listed
    assert load(trained).list_corrections() == []
