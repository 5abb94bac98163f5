"""F1 under other decoding settings, on the part of train that a run with this seed held out for calibration."""

from common import arguments, f1, predict

from amn_ner.cli.options import load_pipeline
from amn_ner.data_prep.reading import read_labelled
from amn_ner.data_prep.splits import calibration_split


def main() -> None:
    args = arguments(__doc__, "model", "train", "seed")
    ner, (fitted, held_out) = load_pipeline(args.model), calibration_split(read_labelled(args.train), int(args.seed))
    config, memory = ner.model.config, ner.model.memory
    ner.model.set_memory(memory.without(row for row in range(len(memory)) if memory.records[row] >= len(fitted)))
    trials = {"span_threshold": (None, 0.4, 0.45, 0.5), "count_weight": (0.0, 0.1, 0.2, 0.3) * config.reads_counts}
    for name, values in trials.items():
        usual = getattr(config, name)
        for value in values:
            setattr(config, name, value)
            print(f"{name} {value}: F1 {f1(held_out, predict(ner, held_out)):.2f}")
        setattr(config, name, usual)


if __name__ == "__main__":
    main()
