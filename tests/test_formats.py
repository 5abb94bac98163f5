"""What an earlier release stored must open whole. No weights are committed, so that release's code makes them."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from helpers import STORIES, load, marked, run_without_package, spans, train, train_flags, write_jsonl

RELEASES = {1: "b09c42f", 2: "c34ab56"}  # a commit for each earlier format version
TAUGHT = marked("[云杉|人名]去[星河|geo-city]")
TEXTS = [STORIES[0]["text"], "朋友明天去哈尔滨等云杉。", TAUGHT["text"]]
STORE = """
import json, sys
from amn_ner.cli.options import load_pipeline
from amn_ner.run_ner_memory import main
folder, taught, texts, *flags = sys.argv[1:]
main(flags)
ner = load_pipeline(folder, dtype="float32")
ner.remember(json.loads(taught))
ner.save_pretrained(folder)
print(json.dumps(ner(json.loads(texts))))
"""
REMOTE = """
from transformers import pipeline
print(len(pipeline("ner", model=sys.argv[1], trust_remote_code=True).list_corrections()))
"""


@pytest.mark.parametrize("version", RELEASES)
def test_an_earlier_releases_model_tags_alike_and_can_be_taught_and_erased(version, encoder, stories, cli, tmp_path):
    git = ["git", "-C", Path(__file__).parents[1], "archive", "--prefix=amn_ner/", RELEASES[version]]
    if (archive := subprocess.run(git, capture_output=True)).returncode:
        pytest.skip("the git history is not here")
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=tmp_path, check=True)
    folder = tmp_path / "model"
    flags = train_flags(encoder, stories, folder, "--num_train_epochs", 5, "--checkpointing_steps", 15)
    command = [sys.executable, "-c", STORE, folder, json.dumps(TAUGHT), json.dumps(TEXTS), *flags]
    env = {**os.environ, "PYTHONPATH": str(tmp_path)}
    before = json.loads(subprocess.run(command, env=env, cwd=tmp_path, capture_output=True, check=True).stdout)
    assert json.loads((folder / "config.json").read_bytes())["format_version"] == version

    after = load(folder)(TEXTS)
    assert list(map(spans, after)) == list(map(spans, before))
    assert [one["score"] for one in after[1]] == pytest.approx([one["score"] for one in before[1]], abs=1e-4) != []
    if version > 1:
        resuming = ["--num_train_epochs", 5, "--resume_from_checkpoint", folder / "checkpoint-15"]
        resumed = load(train(encoder, stories, tmp_path / "resumed", *resuming))
        torch.testing.assert_close(resumed.model.state_dict(), load(folder).model.state_dict())
    cli("remember", folder, write_jsonl(tmp_path / "lesson", [marked("[明天|人名]开会")]))
    assert run_without_package(REMOTE, folder, cwd=tmp_path).strip() == "2"  # by the folder's own, earlier code
    cli("forget", folder, write_jsonl(tmp_path / "private", STORIES[:1]), "--training")
    assert len(load(folder).model.memory) == len(STORIES) - 1
