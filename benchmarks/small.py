"""Train four-layer models, each named CORPUS-RETRIEVER-SEED, such as cluener-lexical-1 or weibo-none-1."""

import argparse
from pathlib import Path

from common import CORPORA, train


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help=f"holds the folders {', '.join(CORPORA)}")
    parser.add_argument("runs", type=Path, help="a folder for the models")
    parser.add_argument("names", nargs="+")
    args = parser.parse_args()
    for name in args.names:
        corpus, retriever, seed = name.split("-")
        flags = ["--recipe", "small", "--retriever", retriever, "--seed", seed]
        train(args.runs / name, *flags, "--train_file", args.data / corpus / CORPORA[corpus].train)
