"""The Gradio page."""

from html import escape
from typing import Any

import gradio as gr

from . import views
from .visitor import Visitor

MAX_TEXT_LENGTH = 2000
_NO_ENTITY = -1


def serve(ner: Any, **where: Any) -> None:
    # System fonts, since Gradio's own theme would fetch one from Google.
    theme = gr.themes.Default(font=["system-ui", "sans-serif"], font_mono=["ui-monospace", "monospace"])
    _page(ner).launch(theme=theme, css=views.CSS, share=False, ssr_mode=False, footer_links=[], **where)


def _page(ner: Any) -> gr.Blocks:
    types = ner.tagger.types
    with gr.Blocks(title="amn-ner", analytics_enabled=False) as page:
        state = gr.State()
        text = gr.Textbox("陈雨桐周末在杭州看了电影《流浪地球》。", label="Text", submit_btn="Tag", elem_id="text")
        tagged = gr.HTML(elem_id="tagged")
        with gr.Row():
            with gr.Column(scale=2):
                chosen = gr.Radio(label="Show the evidence for")
                evidence, heat = gr.HTML(elem_id="evidence"), gr.HTML(elem_id="heat")
            with gr.Column():
                name = gr.Textbox(label="Correct a name", info="Any part of the text. Only you see your corrections.")
                choices = [*((label, index) for index, label in enumerate(types)), ("not an entity", _NO_ENTITY)]
                kind = gr.Radio(choices, label="Its right type")
                always = gr.Checkbox(label="In every text", info="Otherwise it is a lesson, and lessons add up.")
                teach_button, download = gr.Button("Teach"), gr.HTML()

        def details(visitor: Visitor | None, index: int | None) -> dict[Any, Any]:
            if visitor is None or index is None:
                return {evidence: "", heat: ""}
            entity = visitor.entities[index]
            attention = visitor.tagger.attention(visitor.text, entity["start"], entity["end"])
            return {
                evidence: views.evidence(entity["evidence"]),
                heat: views.heat_map(*attention) if attention else "",
                name: entity["word"],
                kind: types.index(entity["entity_group"]),
            }

        def show(visitor: Visitor, word: str = "") -> dict[Any, Any]:
            words = [entity["word"] for entity in visitor.entities]
            index = words.index(word) if word in words else 0 if words else None
            return {
                state: visitor,
                tagged: views.tagged(visitor.text, visitor.entities, types),
                chosen: gr.Radio([(word, number) for number, word in enumerate(words)], value=index),
                download: views.download(list(visitor.taught.values())),
                **details(visitor, index),
            }

        def tag(visitor: Visitor | None, value: str) -> dict[Any, Any]:
            if len(value) > MAX_TEXT_LENGTH:
                raise _refusal(f"The page takes up to {MAX_TEXT_LENGTH} characters, and this text has {len(value)}.")
            visitor = visitor or Visitor(ner)
            visitor.tag(value)
            return show(visitor)

        def teach(visitor: Visitor | None, index: int | None, word: str, number: int | None, rule: bool) -> Any:
            if visitor is None or number is None:
                raise _refusal("Tag a text and choose a type first.")
            try:
                visitor.correct(index, word.strip(), None if number == _NO_ENTITY else types[number], rule)
            except ValueError as error:
                raise _refusal(str(error)) from None
            return show(visitor, word.strip())

        outputs = [state, tagged, chosen, evidence, heat, name, kind, download]
        gr.on([page.load, text.submit], tag, [state, text], outputs)
        chosen.input(details, [state, chosen], [evidence, heat, name, kind])
        teach_button.click(teach, [state, chosen, name, kind, always], outputs)
    return page


def _refusal(message: str) -> gr.Error:
    return gr.Error(escape(message), print_exception=False)  # Gradio shows it as HTML
