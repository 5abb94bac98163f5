"""Upload a model, and its demo page, to the Hub."""

import logging
import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

from huggingface_hub import CommitOperationAdd, HfApi, SpaceCardData, get_token

from amn_ner.storage.card import MEMORY_WARNING, for_hub
from amn_ner.storage.folder import CARD_FILE, CONFIG_FILE, CORRECTIONS_FILE, ONNX_FILE, WEIGHTS_FILE
from amn_ner.text.errors import UserError
from amn_ner.text.settings import Settings

logger = logging.getLogger("amn_ner")
# Only these go up, so checkpoints, logs and whatever else lies in the folder stay at home.
_MODEL_FILES = (
    CONFIG_FILE,
    WEIGHTS_FILE,
    ONNX_FILE,
    CORRECTIONS_FILE,
    "tokenizer.json",
    "tokenizer_config.json",
    "*_amn.py",
    "LICENSE",
)
_GRADIO_VERSION = "6.34.0"
_APP = """from transformers import pipeline

from demo.page import serve

serve(pipeline("token-classification", model="{}", trust_remote_code=True))
"""


@contextmanager
def _hub(failure: str, advice: str) -> Iterator[HfApi]:
    if not get_token():
        raise UserError(f"{failure}: there is no Hub token; run `hf auth login`, or set HF_TOKEN")
    try:
        yield HfApi()
    except Exception as error:  # the client raises its own, its HTTP library's and ValueError
        raise UserError(f"{failure} ({' '.join(str(error).split())[:400]}). {advice}") from None


def open_repo(repo_id: str, public: bool) -> str:
    """Warn, make the repo if it is new, and prove that the token may write to it. Returns its full id."""
    logger.warning(
        "%s A new repo is %s; one that exists stays as it is.", MEMORY_WARNING, "public" if public else "private"
    )
    with _hub(f"cannot write to {repo_id}", "Check the name, and that your token may write there.") as api:
        repo_id = api.create_repo(repo_id, private=not public, exist_ok=True).repo_id
        # Making a repo that exists succeeds with any token that can read it. This asks to write, and sends nothing.
        api.preupload_lfs_files(repo_id, [CommitOperationAdd(CONFIG_FILE, b"{}")])
    return repo_id


def push(folder: Path, config: Settings, repo_id: str, public: bool, space: bool = False) -> None:
    """Upload to a repo from `open_repo`, in one commit. The folder is only read."""
    files: dict[str, Path | bytes] = {path.name: path for name in _MODEL_FILES for path in folder.glob(name)}
    retry = ["amn-ner", "push", str(folder), repo_id, *["--public"] * public, *["--space"] * space]
    with _hub(f"the push to {repo_id} failed", f"The local model is whole; retry with: {shlex.join(retry)}") as api:
        space_url = None
        if space:
            url = api.create_repo(repo_id, repo_type="space", space_sdk="gradio", private=not public, exist_ok=True)
            space_url = str(url)
        if (folder / CARD_FILE).exists():
            files[CARD_FILE] = for_hub((folder / CARD_FILE).read_text("utf-8"), repo_id, space_url).encode()
        _commit(api, repo_id, "model", files)
        logger.info("Pushed the model to %s/%s.", api.endpoint, repo_id)
        if space:
            _commit(api, repo_id, "space", _space_files(repo_id, config))
            logger.info(
                "Pushed the page to %s. For a private model, give it a secret HF_TOKEN to read with.", space_url
            )


def _commit(api: HfApi, repo_id: str, repo_type: str, files: Mapping[str, Path | bytes]) -> None:
    operations = [CommitOperationAdd(name, content) for name, content in sorted(files.items())]
    api.create_commit(repo_id, operations, repo_type=repo_type, commit_message="Upload from amn-ner")


def _space_files(repo_id: str, config: Settings) -> dict[str, Path | bytes]:
    settings = SpaceCardData(
        title=repo_id.rpartition("/")[2],
        sdk="gradio",
        sdk_version=_GRADIO_VERSION,
        python_version="3.11",
        app_file="app.py",
        models=[repo_id],
    )
    packages = [f"{name}=={version(name).partition('+')[0]}" for name in ("torch", "transformers", "pytorch-crf")]
    packages += [f"gradio=={_GRADIO_VERSION}", *config.extra_packages]
    return {
        CARD_FILE: f"---\n{settings.to_yaml()}\n---\n\nA demo of the model `{repo_id}`.\n".encode(),
        "app.py": _APP.format(repo_id).encode(),
        "requirements.txt": "".join(f"{line}\n" for line in packages).encode(),
        **{f"demo/{path.name}": path for path in (Path(__file__).parents[1] / "demo").glob("*.py")},
    }
