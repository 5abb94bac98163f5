import os
import shutil
import threading
from pathlib import Path

import pytest
from hypothesis import settings

os.environ["HF_HUB_OFFLINE"] = "1"
os.environ.setdefault("OMP_NUM_THREADS", "1")  # tiny models gain nothing from more, and a busy machine stalls on them

import torch
from helpers import CASES, STORIES, UNSEEN, load, nested, train, write_jsonl
from mock_hub import WRITE_TOKEN, MockHub
from playwright.sync_api import sync_playwright
from transformers import BertConfig, BertModel, BertTokenizer

from amn_ner.cli.main import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    """A tiny random BERT that knows the characters of the tests' training texts."""
    folder = tmp_path_factory.mktemp("encoder")
    text = (CASES / "awkward_text.jsonl").read_text("utf-8") + "".join(item["text"] for item in STORIES) + "星河云杉"
    characters = sorted({char for char in text.lower() if char.isprintable() and char != " " and char <= "\uffff"})
    vocabulary = ["[PAD]", "[unused1]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *characters]
    BertTokenizer(vocab={token: index for index, token in enumerate(vocabulary)}).save_pretrained(folder)
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2}
    BertModel(BertConfig(vocab_size=len(vocabulary), **sizes)).save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def stories(tmp_path_factory):
    return write_jsonl(tmp_path_factory.mktemp("data") / "stories.jsonl", STORIES)


@pytest.fixture(scope="session")
def unseen(tmp_path_factory):
    return write_jsonl(tmp_path_factory.mktemp("data") / "unseen.jsonl", UNSEEN)


@pytest.fixture(scope="session")
def trained(encoder, stories, tmp_path_factory):
    """A default model's folder, which tests must leave as it is."""
    return train(encoder, stories, tmp_path_factory.mktemp("trained"), "--max_train_steps", 60)


@pytest.fixture(scope="session")
def nested_stories(tmp_path_factory):
    return write_jsonl(tmp_path_factory.mktemp("data") / "nested.jsonl", map(nested, STORIES))


@pytest.fixture(scope="session")
def nesting(encoder, nested_stories, tmp_path_factory):
    """The same with the span head, which the data asks for."""
    return train(encoder, nested_stories, tmp_path_factory.mktemp("nesting"), "--max_train_steps", 80)


@pytest.fixture
def model_dir(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "model")


@pytest.fixture
def ner(trained):
    return load(trained)


@pytest.fixture
def cli(capsys, caplog):
    """Run a command in this process, check its exit status, and give its output and its messages."""

    def run(*arguments, status=0):
        capsys.readouterr()
        caplog.clear()
        with pytest.raises(SystemExit) as ended:
            main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        assert ended.value.code == status, err
        return out, err + caplog.text

    return run


@pytest.fixture
def data_dir():
    folder = Path(os.environ.get("AMN_DATA_DIR", "missing"))
    if not folder.is_dir():
        pytest.skip("AMN_DATA_DIR names no folder of corpora")
    return folder


@pytest.fixture
def hub(tmp_path):
    """A mock Hub, with `env` for a process that is to use it, with an empty cache and a token that may write."""
    with MockHub() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        server.env = {name: value for name, value in os.environ.items() if not name.startswith("HF_")} | {
            "HF_ENDPOINT": server.url,
            "HF_HOME": str(tmp_path / "cache"),
            "HF_TOKEN": WRITE_TOKEN,
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "NO_PROXY": "127.0.0.1,localhost",
        }
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def browser():
    if not (path := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)
