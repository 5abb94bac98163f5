"""What 50,000 hard rules cost in time. They are random substrings of train, so many of them match."""

import random
import time

from common import arguments

from amn_ner.cli.options import load_pipeline
from amn_ner.data_prep.reading import read_labelled
from amn_ner.text.records import Record, Span


def main() -> None:
    args = arguments(__doc__, "model", "train", "dev")
    ner, texts = load_pipeline(args.model), [record.text for record in read_labelled(args.dev)]
    corpus, generator = "".join(record.text for record in read_labelled(args.train)), random.Random(0)
    names: set[str] = set()
    while len(names) < 50_000:
        start = generator.randrange(len(corpus) - 8)
        names.add(corpus[start : start + generator.randint(2, 8)])
    plain, began = ner.model.memory, time.perf_counter()
    ner.remember([Record(name, (Span(0, len(name), ner.model.config.types[0]),)) for name in names], always=True)
    print(f"teaching: {time.perf_counter() - began:.1f} s")
    ruled, seconds = ner.model.memory, [0.0, 0.0]
    ner.model.memory = plain
    ner(texts[:32])
    # The two take turns, so that a change in the machine's speed falls on both. Building the rules' index counts.
    for first in range(0, len(texts), 256):
        for side, memory in enumerate((plain, ruled)):
            ner.model.memory, began = memory, time.perf_counter()
            ner(texts[first : first + 256])
            seconds[side] += time.perf_counter() - began
    print(f"tagging: {seconds[0]:.1f} s without rules, {seconds[1]:.1f} s with, ratio {seconds[1] / seconds[0]:.3f}")
