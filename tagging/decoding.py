"""From the CRF's scores to each piece's entities and their probabilities.

A path is a row of segments, each one O or one whole entity, so no illegal tag sequence exists.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..text.tags import BEGIN, INSIDE

Segment = tuple[int, int, int]  # start, exclusive end, type index
_NEVER = -1e9


class Transitions(NamedTuple):
    start: np.ndarray  # (tags,)
    between: np.ndarray  # (from, to)
    end: np.ndarray  # (tags,)


class Lattice:
    """All readings of a batch.

    Args:
        emissions: One (length, tags) array for each piece; no length is 0.
        temperature: Divides every score.
    """

    def __init__(self, emissions: Sequence[np.ndarray], transitions: Transitions, temperature: float = 1.0) -> None:
        self.lengths = np.array([len(scores) for scores in emissions])
        self.start, self.between, self.end = (scores.astype(float) / temperature for scores in transitions)
        self.emissions = np.zeros((len(emissions), self.lengths.max(), len(self.start)))
        for row, scores in enumerate(emissions):
            self.emissions[row, : len(scores)] = scores
        self.emissions /= temperature

        # An entity of several characters scores head[first] + tail[last].
        stay = self.between[INSIDE, INSIDE].diagonal()
        self.tail = np.cumsum(self.emissions[..., INSIDE] + stay, axis=1)
        self.head = self.emissions[..., BEGIN] + self.between[BEGIN, INSIDE].diagonal() - stay - self.tail

    def candidates(self, floor: float) -> list[dict[Segment, float]]:
        """Each piece's segments that are more probable than the floor, with their probabilities."""
        opening, after, before, totals = self._sums
        before, lowest = before - totals[:, None, None], np.log(floor)
        opens = before + opening
        found: list[dict[Segment, float]] = [{} for _ in self.lengths]
        for row, start, kind in np.argwhere(opens[..., 3::3] > lowest).tolist():
            found[row][start, start + 1, kind] = float(np.exp(opens[row, start, 3 * kind + 3]))
        for start in np.flatnonzero((opens[..., BEGIN] > lowest).any((0, 2))).tolist():
            scores = (before[:, start, BEGIN] + self.head[:, start])[:, None] + self._endings(start, after)
            for row, between, kind in np.argwhere(scores > lowest).tolist():
                found[row][start, start + between + 2, kind] = float(np.exp(scores[row, between, kind]))
        return found

    def best(self) -> list[list[Segment]]:
        """The entities on each piece's best path."""
        opening, after = self._backward(best=True)
        paths = []
        for row, length in enumerate(self.lengths):
            path, position, entering = [], 0, self.start
            while position < length:
                tag, end = int((entering + opening[row, position]).argmax()), position + 1
                kind = (tag - 1) // 3
                if tag % 3 == 1:
                    end += 1 + int(self._endings(position, after)[row, :, kind].argmax())
                    tag += 1
                if tag:
                    path.append((position, end, kind))
                position, entering = end, self.between[tag]
            paths.append(path)
        return paths

    def probabilities(self, segments: Sequence[Sequence[Segment]]) -> list[list[float]]:
        """For each piece's segments, the probability that the labelling holds exactly that entity."""
        _, after, before, totals = self._sums

        def probability(row: int, start: int, end: int, kind: int) -> float:
            if end - start == 1:
                first = last = 3 * kind + 3
                body = self.emissions[row, start, first]
            else:
                first, last = 3 * kind + 1, 3 * kind + 2
                body = self.head[row, start, kind] + self.tail[row, end - 1, kind]
            return min(1.0, float(np.exp(before[row, start, first] + body + after[row, end - 1, last] - totals[row])))

        return [[probability(row, *segment) for segment in wanted] for row, wanted in enumerate(segments)]

    @cached_property
    def _sums(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """The summed scores of `_backward` and `_forward`, and each piece's total."""
        opening, after = self._backward(best=False)
        return opening, after, self._forward(), _logsumexp(self.start + opening[:, 0])

    def _endings(self, position: int, after: np.ndarray) -> np.ndarray:
        """(batch, later positions, types): the rest of a path whose entity runs from `position` to there."""
        return self.tail[:, position + 1 :] + after[:, position + 1 :, INSIDE]

    def _backward(self, best: bool) -> tuple[np.ndarray, np.ndarray]:
        """The score to the end from a segment that opens with each tag, and from after one that closes with it."""
        opening, after = np.full((2, *self.emissions.shape), _NEVER)
        width, combine = self.emissions.shape[1], np.maximum if best else np.logaddexp
        factors, endings = np.exp(self.between.T), np.full_like(self.tail[:, 0], _NEVER)
        for position in reversed(range(width)):
            if position + 1 < width:
                following = opening[:, position + 1]
                after[:, position] = (
                    (following[:, None] + self.between).max(2) if best else _log_product(following, factors)
                )
                # A running total serves every entity that opens here.
                endings = combine(endings, self.tail[:, position + 1] + after[:, position + 1, INSIDE])
                opening[:, position, BEGIN] = self.head[:, position] + endings
            after[self.lengths == position + 1, position] = self.end
            opening[:, position, ::3] = self.emissions[:, position, ::3] + after[:, position, ::3]  # O and every S
        return opening, after

    def _forward(self) -> np.ndarray:
        """The summed score of all that can precede a segment that opens with each tag."""
        before = np.empty_like(self.emissions)
        before[:, 0] = self.start
        factors, beginnings = np.exp(self.between), np.full_like(self.head[:, 0], _NEVER)
        closed = np.full_like(before[:, 0], _NEVER)
        for position in range(self.emissions.shape[1] - 1):
            closed[:, ::3] = before[:, position, ::3] + self.emissions[:, position, ::3]  # O and every S
            closed[:, INSIDE] = beginnings + self.tail[:, position]
            before[:, position + 1] = _log_product(closed, factors)
            beginnings = np.logaddexp(beginnings, before[:, position, BEGIN] + self.head[:, position])
        return before


def _logsumexp(scores: np.ndarray) -> np.ndarray:
    peak = scores.max(1)
    return peak + np.log(np.exp(scores - peak[:, None]).sum(1))


def _log_product(scores: np.ndarray, factors: np.ndarray) -> np.ndarray:
    peak = scores.max(1, keepdims=True)
    # einsum, since a BLAS call would wake numpy's thread pool to compete with torch's.
    return peak + np.log(np.einsum("bi,ij->bj", np.exp(scores - peak), factors))


class SpanTable:
    """The span head's readings of a batch, with a `Lattice`'s methods.

    Args:
        logits: One (length, tried, types) array for each piece.
        ends: One (length, tried) array for each piece: where those spans end.
    """

    def __init__(self, logits: Sequence[np.ndarray], ends: Sequence[np.ndarray], temperature: float = 1.0) -> None:
        self.logits, self.ends, self.temperature = logits, ends, temperature

    def candidates(self, floor: float) -> list[dict[Segment, float]]:
        lowest, found = self.temperature * np.log(floor / (1 - floor)), []
        for logits, ends in zip(self.logits, self.ends, strict=True):
            starts, tried, kinds = at = np.unravel_index(np.flatnonzero(logits > lowest), logits.shape)
            segments = zip(starts.tolist(), ends[starts, tried].tolist(), kinds.tolist(), strict=True)
            found.append(dict(zip(segments, self._probability(logits[at]).tolist(), strict=True)))
        return found

    def probabilities(self, segments: Sequence[Sequence[Segment]]) -> list[list[float]]:
        """A span that was not tried has 0."""
        return [
            [float(self._probability(logits[start, ends[start] == end, kind]).sum()) for start, end, kind in wanted]
            for logits, ends, wanted in zip(self.logits, self.ends, segments, strict=True)
        ]

    def _probability(self, logits: np.ndarray) -> np.ndarray:
        return np.exp(-np.logaddexp(0, -logits.astype(float) / self.temperature))
