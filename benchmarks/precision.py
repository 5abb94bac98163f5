"""How far the entities depend on the batch in float32, and on the precision."""

from common import arguments, predict

from amn_ner.cli.options import load_pipeline
from amn_ner.data_prep.reading import read_labelled


def main() -> None:
    args = arguments(__doc__, "model", "dev", "count")
    dev = read_labelled(args.dev)[: int(args.count)]
    ner = load_pipeline(args.model, dtype="float32")
    batched = predict(ner, dev)
    others = {
        "float32, one at a time": [predict(ner, [record])[0] for record in dev],
        "bfloat16": predict(load_pipeline(args.model, dtype="bfloat16"), dev),
    }
    for name, other in others.items():
        shared = sum(len(set(left) & set(right)) for left, right in zip(batched, other, strict=True))
        print(f"{name}: {shared} of float32's {sum(map(len, batched))} entities, among {sum(map(len, other))}")


if __name__ == "__main__":
    main()
