"""Score changes to a recipe on a fifth of CLUENER's train. Dev is never read."""

import argparse
import json
from dataclasses import replace

from common import RESUMING

from amn_ner import run_ner_memory
from amn_ner.training.recipes import RECIPES


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Any other flag goes to the training.")
    parser.add_argument("train")
    parser.add_argument("model", help="a folder for the model")
    parser.add_argument("changes", type=json.loads, help='fields of the recipe, such as {"retriever": "none"}')
    parser.add_argument("--recipe", choices=RECIPES, default="small")
    parser.add_argument("--seed", type=int, default=1)
    args, training_flags = parser.parse_known_args()

    RECIPES[args.recipe] = replace(RECIPES[args.recipe], **args.changes)
    flags = f"--recipe {args.recipe} --seed {args.seed} --validation_split_percentage 20"
    files = ["--train_file", args.train, "--output_dir", args.model]
    run_ner_memory.main([*flags.split(), *files, *RESUMING, *training_flags])


if __name__ == "__main__":
    main()
