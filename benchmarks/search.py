"""Try changes to a recipe on a fifth of CLUENER's train, and add the result to a table. Dev is never read."""

import argparse
import hashlib
import json
from dataclasses import replace
from pathlib import Path

from common import RESUMING

from amn_ner import run_ner_memory
from amn_ner.configuration_amn import AMNConfig
from amn_ner.training.recipes import RECIPES

RESULTS = Path(__file__).parent / "results" / "search.jsonl"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Any other flag goes to the training.")
    parser.add_argument("train")
    parser.add_argument("runs", type=Path, help="a folder for the models")
    parser.add_argument("changes", type=json.loads, help='fields of the recipe, such as {"retriever": "none"}')
    parser.add_argument("--recipe", choices=RECIPES, default="small")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--results", type=Path, default=RESULTS)
    args, training_flags = parser.parse_known_args()
    trial = {"recipe": args.recipe, "changes": args.changes, "flags": training_flags, "seed": args.seed}
    folder = args.runs / hashlib.sha256(json.dumps(trial).encode()).hexdigest()[:8]

    RECIPES[args.recipe] = replace(RECIPES[args.recipe], **args.changes)
    flags = f"--recipe {args.recipe} --seed {args.seed} --validation_split_percentage 20"
    files = ["--train_file", args.train, "--output_dir", str(folder)]
    run_ner_memory.main([*flags.split(), *files, *RESUMING, *training_flags])

    scores = AMNConfig.from_pretrained(folder).training_summary["scores"]
    trial |= {name: round(100 * scores[name], 2) for name in ("precision", "recall", "f1")}
    with args.results.open("a") as file:
        print(json.dumps(trial), file=file)


if __name__ == "__main__":
    main()
