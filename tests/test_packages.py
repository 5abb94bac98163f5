"""Installs of the last commit in clean environments. They download, so only `make test-packages` runs them."""

import subprocess
import sys
from pathlib import Path

import pytest
from browsing import marks, serving, tag, visit
from helpers import AMN_NER, parse_jsonl, spans, train_flags

pytestmark = pytest.mark.packages
REPO = Path(__file__).parents[1]


def run(*command, **options):
    return subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def clean_environment(folder, *requirements):
    run(sys.executable, "-m", "venv", folder)
    run(folder / "bin/pip", "install", "--no-compile", "-c", REPO / "constraints.txt", *requirements)
    return folder / "bin"


@pytest.mark.parametrize("as_wheel", [True, False], ids=["wheel", "git"])
def test_an_installed_package_trains_and_tags(as_wheel, encoder, stories, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    package = f"git+{REPO.as_uri()}"
    if as_wheel:
        run(sys.executable, "-m", "pip", "wheel", "--no-deps", package)
        (package,) = tmp_path.glob("*.whl")
    program = clean_environment(tmp_path / "environment", package) / "amn-ner"
    run(program, "train", *train_flags(encoder, stories, "model", "--max_train_steps", 60))
    (record,) = parse_jsonl(run(program, "tag", "model", "--text", "周岚明天去西安开会。"))
    assert spans(record["entities"]) == [(0, 2, "人名"), (5, 7, "geo-city")]
    assert "`demo` extra" in subprocess.run([program, "demo", "model"], capture_output=True, text=True).stderr


def test_a_space_installs_and_runs_from_its_own_files(browser, hub, trained, tmp_path):
    run(*AMN_NER, "push", trained, "me/mine", "--space", env=hub.env)
    hub.repos["space", "me/mine"].write_to(tmp_path / "space")
    programs = clean_environment(tmp_path / "environment", "-r", tmp_path / "space/requirements.txt")
    with serving([programs / "python", "app.py"], hub.env, tmp_path / "space") as url:
        page, _ = visit(browser, url)
        tag(page, "周岚明天去西安开会。")
        assert marks(page)[-1] == "西安|geo-city"
