"""`push`, `export` and `demo`."""

from pathlib import Path
from typing import Any

import click

from amn_ner.cli import options


@click.command()
@click.argument("model", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("repo")
@click.option("--public", is_flag=True, help="Make a new repo public. Anyone can then read the training sentences.")
@click.option("--space", is_flag=True, help="Also publish the demo page, as a Space of the same name.")
def push(model: Path, repo: str, public: bool, space: bool) -> None:
    """Upload a model to the Hub, with the training sentences in its memory."""
    from amn_ner.storage import hub

    ner = options.load_pipeline(str(model), device="cpu")  # a damaged model must not replace a whole one
    hub.push(model, ner.model.config, hub.open_repo(repo, public), public, space)


@click.command()
@click.argument("model")
@click.option("--output_dir", type=click.Path(file_okay=False, path_type=Path), required=True)
@click.option("--int8", is_flag=True, help="Quantize the encoder: faster on a CPU, and a little less accurate.")
def export(model: str, output_dir: Path, int8: bool) -> None:
    """Save a copy whose encoder runs on onnxruntime."""
    from amn_ner.storage.exporting import export_model

    export_model(options.load_pipeline(model, device="cpu"), model, output_dir, int8)


@click.command()
@click.argument("model")
@click.option("--port", type=click.IntRange(1, 65535), help="Default: the first free one from 7860.")
@options.hardware
def demo(model: str, port: int | None, **hardware: Any) -> None:
    """Serve a page on localhost to try, question and correct a model."""
    from amn_ner.text.machine import import_extra

    import_extra("gradio", "demo")
    from amn_ner.demo.page import serve

    serve(options.load_pipeline(model, **hardware), server_name="127.0.0.1", server_port=port)
