import subprocess

from helpers import AMN_NER, first_snippet, marked, run_without_package, train_flags
from mock_hub import READ_TOKEN, Repo


def command(hub, *arguments, status=0, **variables):
    done = subprocess.run([*AMN_NER, *map(str, arguments)], env=hub.env | variables, capture_output=True, text=True)
    assert done.returncode == status and "Traceback" not in done.stderr, done.stderr
    return done.stderr


def test_training_pushes_one_private_commit_of_the_model_alone(hub, encoder, stories, tmp_path):
    flags = train_flags(encoder, stories, tmp_path / "mine", "--max_train_steps", 2, "--checkpointing_steps", 1)
    err = command(hub, "train", *flags, "--push_to_hub", "--report_to", "tensorboard")
    assert err.index("publishing the model publishes them") < err.index("Training on")
    repo = hub.repos["model", "me/mine"]
    assert (repo.private, repo.commits) == (True, 1)
    assert set(repo.files) == {path.name for path in (tmp_path / "mine").iterdir() if path.is_file()}


def test_a_stranger_runs_the_pushed_card_with_its_corrections(hub, ner, tmp_path):
    ner.remember(marked("[北京|geo-city]"), always=True)
    ner.save_pretrained(tmp_path / "model")
    (tmp_path / "model/notes.txt").write_text("private")
    command(hub, "push", tmp_path / "model", "team/cities", "--public")
    repo = hub.repos["model", "team/cities"]
    snippet = first_snippet(repo.files["README.md"].decode())
    assert not repo.private and "notes.txt" not in repo.files and 'model="team/cities"' in snippet
    program = f"{snippet}ner.save_pretrained('again')"
    assert "'word': '北京'" in run_without_package(program, cwd=tmp_path, env=hub.env | {"HF_TOKEN": ""})
    assert (tmp_path / "again/modeling_amn.py").read_bytes() == repo.files["modeling_amn.py"]


def test_a_token_that_cannot_write_stops_training_before_it_starts(hub, encoder, stories, tmp_path):
    hub.repos["model", "team/theirs"] = Repo(private=False)
    flags = [*train_flags(encoder, stories, tmp_path / "model"), "--push_to_hub", "--hub_model_id", "team/theirs"]
    for token, cause in (("", "hf auth login"), (READ_TOKEN, "may not write")):
        err = command(hub, "train", *flags, status=2, HF_TOKEN=token)
        assert cause in err and "Training on" not in err


def test_a_failed_push_leaves_the_model_and_says_how_to_retry(hub, model_dir):
    before = {path.name: path.read_bytes() for path in model_dir.iterdir()}
    hub.refuse_commits = True
    assert f"retry with: amn-ner push {model_dir} me/mine" in command(hub, "push", model_dir, "mine", status=2)
    assert {path.name: path.read_bytes() for path in model_dir.iterdir()} == before
