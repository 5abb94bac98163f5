"""Try other lesson strengths on the fifth of train that a run with this seed validated on.

Each trial draws as many sentences as CLUENER dev has, teaches the wrong ones of one half, and tags the other half.
"""

import random

import numpy as np
from common import arguments, f1, held_out_decoder, mention
from corrections import flat, misses

from amn_ner import corrections_amn
from amn_ner.cli.options import load_pipeline
from amn_ner.corrections_amn import Corrections, Taught

HALF, TRIALS = 671, 24
SETTINGS = [(5.0, 0.2, 0.3), (4.0, 0.2, 0.3), (5.0, 1.0, 0.3), (3.25, 0.2, 0.0)]  # bonus, penalty, memory power


def main() -> None:
    args = arguments(__doc__, "model", "train", "seed")
    held, decoded = held_out_decoder(load_pipeline(args.model), args.train, int(args.seed))
    unaided = dict(zip(held, decoded(held, Corrections()), strict=True))
    for setting in SETTINGS:
        corrections_amn.MISS_BONUS, corrections_amn.FALSE_PENALTY, corrections_amn.MEMORY_POWER = setting
        fixed, changes = [], []
        for trial in range(TRIALS):
            drawn = random.Random(trial).sample(held, 2 * HALF)
            taught, untaught = drawn[:HALF], drawn[HALF:]
            wrong = [Taught(flat(one), tuple(unaided[one])) for one in taught if set(one.spans) != set(unaided[one])]
            missed = {(mention(one, span), span.label) for one in taught for span in {*one.spans} - {*unaided[one]}}
            corrections, before = Corrections().adding(wrong, {}), [unaided[one] for one in untaught]
            touched = [one for one in untaught if corrections.lessons_in(one.text)]
            changed = dict(zip(touched, decoded(touched, corrections), strict=True))
            after = [changed.get(one, unaided[one]) for one in untaught]
            fixed += [
                span in after[row]
                for row, span in misses(untaught, before)
                if (mention(untaught[row], span), span.label) in missed
            ]
            changes.append(f1(untaught, after) - f1(untaught, before))
        print(f"{setting}: {np.mean(fixed):.1%} of {len(fixed)} fixed, F1 {np.mean(changes):+.2f}")


if __name__ == "__main__":
    main()
