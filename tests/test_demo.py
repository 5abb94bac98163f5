import subprocess
import sys

from browsing import serving, tag, visit
from helpers import AMN_NER, WITHOUT_PACKAGE, marked, parse_jsonl, spans
from playwright.sync_api import expect

from amn_ner.demo import views
from amn_ner.demo.visitor import Visitor

MARKUP = "<img src=x onerror=alert(1)>${1+1}{{2}}"


def test_a_visitor_tags_reads_evidence_and_corrects_for_themselves(browser, hub, model_dir, cli, tmp_path):
    with serving([*AMN_NER, "demo", model_dir], hub.env | {"GRADIO_SERVER_NAME": "127.0.0.2"}, tmp_path) as url:
        (page, stopped), (other, _) = visit(browser, url), visit(browser, url)
        tag(page, "周岚明天去西安开会。")
        page.get_by_role("radio", name="西安").check()
        expect(page.locator("#evidence mark").first).to_have_text("西安")
        assert page.locator("#heat tr").count() == 11
        page.get_by_role("radio", name="人名").check()
        page.get_by_label("In every text").check()
        page.get_by_role("button", name="Teach").click()
        expect(page.locator("#evidence")).to_contain_text("correction")
        for visitor, label in ((page, "人名"), (other, "geo-city")):
            tag(visitor, "西安的朋友在等唐果。")
            expect(visitor.locator("#tagged mark").first).to_contain_text(f"西安{label}")

        with page.expect_download() as download:
            page.get_by_text("Download your corrections").click()
        assert parse_jsonl(cli("remember", model_dir, "--list")[0]) == []
        cli("remember", model_dir, download.value.path())
        assert parse_jsonl(cli("remember", model_dir, "--list")[0])[0] == marked("[周岚|人名]明天去[西安|人名]开会。")

        tag(page, MARKUP)
        expect(page.locator("#tagged")).not_to_contain_text("朋友")
        page.get_by_label("Correct a name").fill(MARKUP)
        page.get_by_role("button", name="Teach").click()
        for place in ("#tagged mark", "#evidence mark"):
            expect(page.locator(place).first).to_contain_text(MARKUP)
        page.get_by_label("Correct a name").fill(MARKUP * 2)
        page.get_by_role("button", name="Teach").click()
        expect(page.get_by_text("is not in the tagged text")).to_contain_text(MARKUP * 2)
        assert page.locator("img[src=x]").count() == 0
        assert stopped == []


def test_the_uploaded_space_runs_without_the_package(browser, hub, trained, tmp_path):
    subprocess.run([*AMN_NER, "push", trained, "me/mine", "--space"], env=hub.env, check=True)
    assert f"]({hub.url}/spaces/me/mine)" in hub.repos["model", "me/mine"].files["README.md"].decode()
    space = hub.repos["space", "me/mine"]
    assert space.private and space.commits == 1
    space.write_to(tmp_path)
    with serving([sys.executable, "-c", f"{WITHOUT_PACKAGE}import app"], hub.env, tmp_path) as url:
        page, _ = visit(browser, url)
        tag(page, "周岚明天去西安开会。")
        expect(page.locator("#tagged mark").last).to_contain_text("西安geo-city")


def test_a_correction_changes_the_chosen_entity_or_adds_one(ner):
    visitor = Visitor(ner)
    visitor.tag("周岚明天去西安开会。\n西安的朋友在等唐果。")
    visitor.correct(1, "西安", None, always=False)
    visitor.correct(0, "朋友", "人名", always=False)
    expected = marked("[周岚|人名]明天去西安开会。\n[西安|geo-city]的[朋友|人名]在等[唐果|人名]。")
    assert spans(visitor.entities) == spans(expected["entities"])
    assert list(visitor.taught.values()) == [expected] and ner.list_corrections() == []


def test_type_names_and_memory_sentences_are_escaped():
    item = {"text": "<a><b><i>", "word": "<b>", "start": 3, "end": 6, "label": "<u>", "entity_group": "<u>"}
    item |= {"score": 1, "weight": 1, "source": "training"}
    html = views.tagged(item["text"], [item], ["<u>"]) + views.evidence([item])
    assert [html.count(f"&lt;{name}&gt;") for name in "abiu"] == [2] * 4
