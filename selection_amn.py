"""Choose each piece's entities from its lattice, with a say for how the whole memory labels their strings."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from .configuration_amn import AMNConfig
from .decoding_amn import Lattice, Segment, Transitions
from .lexical_amn import Matches

_FLOOR_SHARE = 0.25  # of the threshold: no string lifts a span that is less probable


def select(
    config: AMNConfig,
    transitions: Transitions,
    outputs: Mapping[str, Any],
    bonuses: Sequence[Mapping[Segment, float]] = (),
) -> list[list[Segment]]:
    """The entities for the `emissions` and `matches` of a pipeline's forward pass."""
    lattice = Lattice(outputs["emissions"], transitions, bonuses, config.span_temperature)
    if (threshold := config.span_threshold) is None:
        return lattice.best()
    if not outputs["matches"]:
        return [most_probable(found, threshold) for found in lattice.candidates(threshold)]
    return [
        most_probable(reweighted(found, matches, config.string_weight), threshold)
        for found, matches in zip(lattice.candidates(_FLOOR_SHARE * threshold), outputs["matches"], strict=True)
    ]


def reweighted(probabilities: Mapping[Segment, float], matches: Matches, weight: float) -> dict[Segment, float]:
    """Multiply a span's odds by a power of the odds that the memory gives its string that type rather than none."""
    bounds = zip(matches.starts.tolist(), (matches.starts + matches.lengths).tolist(), strict=True)
    counts = dict(zip(bounds, matches.counts.tolist(), strict=True))
    result = dict(probabilities)
    for (start, end, kind), probability in probabilities.items():
        if (start, end) in counts:
            *by_type, _, unlabelled = counts[start, end]
            labelled = by_type[kind] if kind < len(by_type) else 0  # the memory may have lost its last types
            raised = probability * math.pow((1 + labelled) / (1 + unlabelled), weight)
            result[start, end, kind] = raised / (raised + 1 - probability)
    return result


def most_probable(probabilities: Mapping[Segment, float], threshold: float) -> list[Segment]:
    """The segments that are more probable than the threshold. Of two that overlap, the more probable stays."""
    path: list[Segment] = []
    for probability, (start, end, kind) in sorted(
        zip(probabilities.values(), probabilities, strict=True), reverse=True
    ):
        if probability > threshold and all(end <= other[0] or other[1] <= start for other in path):
            path.append((start, end, kind))
    return sorted(path)
