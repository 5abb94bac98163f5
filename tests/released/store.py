"""Run by a release's own code: store models as its users did, and print what they answer."""

import json
import sys
from pathlib import Path

from amn_ner.cli.main import cli
from amn_ner.cli.options import load_pipeline

root, taught, rule, texts, *flags = sys.argv[1:]
folders = {name: str(Path(root, name)) for name in ("trained", "taught", "export")}
cli.main(["train", *flags, "--output_dir", folders["trained"]], standalone_mode=False)
ner = load_pipeline(folders["trained"], dtype="float32")
ner.remember(json.loads(taught))
ner.remember(json.loads(rule), always=True)
ner.save_pretrained(folders["taught"])
if "export" in cli.commands:
    cli.main(["export", folders["taught"], "--output_dir", folders["export"]], standalone_mode=False)
else:
    del folders["export"]
answers = {name: load_pipeline(folder, dtype="float32")(json.loads(texts)) for name, folder in folders.items()}
print(json.dumps(answers))
