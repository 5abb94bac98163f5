from concurrent.futures import ThreadPoolExecutor

from helpers import STORIES, marked, spans

from amn_ner.pipeline_amn import AMNPipeline

TEXTS = [item["text"] for item in STORIES[::4]]


def test_threads_tag_and_teach_on_one_pipeline_and_no_lesson_is_lost(ner):
    lessons = [marked(f"[云杉{number}|人名]来了") for number in range(12)]
    with ThreadPoolExecutor(4) as pool:
        jobs = [(pool.submit(ner, TEXTS), pool.submit(ner.remember, lesson)) for lesson in lessons]
    for tagging, teaching in jobs:
        teaching.result()
        assert list(map(spans, tagging.result())) == [spans(item["entities"]) for item in STORIES[::4]]
    assert [spans(ner(lesson["text"])) for lesson in lessons] == [spans(lesson["entities"]) for lesson in lessons]


def test_a_call_keeps_its_memory_when_that_is_erased_meanwhile(ner, monkeypatch):
    expected, forward = ner(TEXTS, explain=True), AMNPipeline._forward
    monkeypatch.setattr(AMNPipeline, "_forward", lambda self, inputs: ner.forget_all() or forward(self, inputs))
    assert ner(TEXTS, explain=True) == expected
    assert len(ner.model.memory) == 0
