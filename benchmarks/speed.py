"""Ours and the stock token classifier, side by side on CLUENER dev with 12 layers. Run it on an idle machine.

Both are untrained, with a head that says O, so that neither spends its time on random entities.
"""

import argparse
import json
import statistics
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import torch
import transformers
from common import ENCODER, in_turns, untrained

from amn_ner.cli.options import load_pipeline
from amn_ner.data_prep.reading import read_labelled
from amn_ner.network.backend import fast_dtype

OURS = [sys.executable, "-c", "from amn_ner.cli.main import main; main()"]
STOCK = [sys.executable, Path(__file__).with_name("stock.py")]
REMOTE = """import sys, transformers
ner = transformers.pipeline("token-classification", model=sys.argv[1], trust_remote_code=True)
print(ner(open(sys.argv[2], encoding="utf-8").read().splitlines()))"""
BATCH_SIZE = 32


def prepare(args: argparse.Namespace) -> None:
    work, ner = args.work, untrained(args.cluener / "train.json")
    ner.save_pretrained(work / "ours")
    labels = {"id2label": ner.model.config.id2label, "label2id": ner.model.config.label2id}
    stock = transformers.AutoModelForTokenClassification.from_pretrained(ENCODER, **labels)
    stock.classifier.bias.data[0] = 3
    stock.save_pretrained(work / "stock")
    transformers.AutoTokenizer.from_pretrained(ENCODER).save_pretrained(work / "stock")
    subprocess.run([*OURS, "export", work / "ours", "--int8", "--output_dir", work / "int8"], check=True)


def process(*command: object) -> tuple[float, float]:
    """Seconds and peak megabytes, by GNU time."""
    timing = ["time", "-f", "%e %M", *map(str, command)]
    done = subprocess.run(timing, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, check=True)
    seconds, kilobytes = done.stderr.splitlines()[-1].split()
    return float(seconds), int(kilobytes) / 1000


def whole(args: argparse.Namespace, texts: Sequence[str]) -> None:
    work, dev = args.work, args.work / "dev.txt"
    dev.write_text("".join(f"{text}\n" for text in texts), "utf-8")
    stock_seconds, stock_peak = process(*STOCK, "tag", work / "stock", dev)
    print(f"whole process, stock pipeline: {stock_seconds:.1f} s, {stock_peak:.0f} MB")
    for name, command in {
        "default": [*OURS, "tag", work / "ours", dev],
        "default through pipeline()": [sys.executable, "-c", REMOTE, work / "ours", dev],
        "float32": [*OURS, "tag", work / "ours", dev, "--dtype", "float32"],
        "int8": [*OURS, "tag", work / "int8", dev],
    }.items():
        seconds, peak = process(*command)
        speed, ram = f"{stock_seconds / seconds:.2f} times as fast", f"{peak / stock_peak:.2f} times the RAM"
        print(f"whole process, {name}: {seconds:.1f} s, {speed}; {peak:.0f} MB, {ram}")
    print(f"--help: {statistics.median(process(*OURS, '--help')[0] for _ in range(5)):.2f} s")


def warm(args: argparse.Namespace, texts: Sequence[str]) -> None:
    """The bare encoders get the same tokens as ours, and the PyTorch one has its weights in the fast precision."""
    ordered = sorted(texts, key=len)
    batches = [ordered[first : first + BATCH_SIZE] for first in range(0, len(ordered), BATCH_SIZE)]
    turns = [batches[first : first + 4] for first in range(0, len(batches), 4)]
    for name, folder in (("default", "ours"), ("int8", "int8")):
        ner = load_pipeline(str(args.work / folder), device="cpu")
        encoder = ner.model.encoder
        if name == "default":
            encoder = transformers.AutoModel.from_pretrained(ENCODER, dtype=fast_dtype(ner.device))

        @torch.inference_mode()
        def bare(turn: list[list[str]], tokenizer=ner.tokenizer, encoder=encoder) -> None:
            for batch in turn:
                tokens = tokenizer(batch, padding=True, return_tensors="pt")
                encoder(input_ids=tokens["input_ids"], attention_mask=tokens["attention_mask"])

        def tag(turn: list[list[str]], ner=ner) -> None:
            ner([text for batch in turn for text in batch])

        ours, theirs = (len(texts) / sum(seconds) for seconds in in_turns(turns, tag, bare))
        print(f"warm, {name}: {ours:.1f} sentences a second, bare encoder {theirs:.1f}, ratio {ours / theirs:.2f}")


def latency(args: argparse.Namespace, texts: Sequence[str]) -> None:
    rivals = {
        "stock pipeline": transformers.pipeline("token-classification", model=str(args.work / "stock")),
        "default": load_pipeline(str(args.work / "ours")),
        "float32": load_pipeline(str(args.work / "ours"), dtype="float32"),
        "int8": load_pipeline(str(args.work / "int8")),
    }
    medians = list(map(statistics.median, in_turns(texts[:60], *rivals.values())))
    for name, median in zip(rivals, medians, strict=True):
        print(f"one sentence, {name}: {1000 * median:.0f} ms, {median / medians[0]:.2f} times the stock pipeline's")


def training(args: argparse.Namespace, texts: Sequence[str]) -> None:
    work, records = args.work, read_labelled(str(args.cluener / "train.json"))[: args.train_sentences]
    (work / "train.jsonl").write_text("".join(f"{json.dumps(record.to_dict())}\n" for record in records))
    stock, _ = process(*STOCK, "train", work / "stock", work / "train.jsonl", work / "stock-trained")
    flags = ["--train_file", work / "train.jsonl", "--num_train_epochs", 1, "--output_dir", work / "ours-trained"]
    ours, _ = process(*OURS, "train", *flags, "--overwrite_output_dir")
    print(f"an epoch of {len(records)} sentences: {ours:.0f} s, stock Trainer {stock:.0f} s, ratio {ours / stock:.2f}")


def main() -> None:
    parts = {part.__name__: part for part in (whole, warm, latency, training)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cluener", type=Path, help="the folder with train.json and dev.json")
    parser.add_argument("work", type=Path, help="a folder for the models, which a later run uses again")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--train_sentences", type=int, default=512)
    args = parser.parse_args()
    texts = [record.text for record in read_labelled(str(args.cluener / "dev.json"))]
    if not (args.work / "int8" / "config.json").exists():
        prepare(args)
    features = torch.cpu.get_capabilities()
    present = [name for name in ("avx2", "avx_vnni", "avx512_vnni", "avx512_bf16", "amx_bf16") if features.get(name)]
    print(f"{features.get('cpu_name')}, {torch.get_num_threads()} threads, with {', '.join(present)}")
    for name in args.only:
        parts[name](args, texts)
        sys.stdout.flush()
