"""F1 under other settings for choosing the spans, on the fifth of train that a run with this seed validated on."""

from common import arguments, f1, held_out_decoder, print_table

from amn_ner.cli.options import load_pipeline
from amn_ner.corrections_amn import Corrections

TEMPERATURES, WEIGHTS = (1.0, 1.3), (0.0, 0.15, 0.25, 0.35)


def main() -> None:
    args = arguments(__doc__, "model", "train", "seed")
    ner = load_pipeline(args.model)
    ner.model.config.string_weight = max(WEIGHTS)  # so that the forward pass looks the strings up
    held, decoded = held_out_decoder(ner, args.train, int(args.seed))

    def cell(temperature: float, weight: float) -> str:
        ner.model.config.update({"span_temperature": temperature, "string_weight": weight})
        return f"{f1(held, decoded(held, Corrections())):.2f}"

    rows = [[str(temperature), *(cell(temperature, weight) for weight in WEIGHTS)] for temperature in TEMPERATURES]
    print_table(["`span_temperature`", *(f"`string_weight` {weight}" for weight in WEIGHTS)], rows)


if __name__ == "__main__":
    main()
