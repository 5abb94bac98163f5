"""A logistic model, shared by all types, that turns a span's features into its probability."""

import numpy as np

_MOST_STEPS = 25


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(logits / 2)


def logit(probabilities: np.ndarray, least: float) -> np.ndarray:
    return np.log(probabilities.clip(min=least)) - np.log((1 - probabilities).clip(min=least))


def fit(
    features: np.ndarray, offsets: np.ndarray, right: np.ndarray, start: np.ndarray, pull: np.ndarray | float
) -> np.ndarray:
    """The weights for `sigmoid(offsets + features @ weights)`, pulled back toward `start`. By Newton's method."""

    def loss(weights: np.ndarray) -> float:
        logits = offsets + features @ weights
        return float((np.logaddexp(0, logits) - right * logits).sum() + (pull * (weights - start) ** 2).sum() / 2)

    weights, least = start, loss(start)
    for _ in range(_MOST_STEPS):
        probabilities = sigmoid(offsets + features @ weights)
        slope = features.T @ (probabilities - right) + pull * (weights - start)
        curvature = (features.T * (probabilities * (1 - probabilities))) @ features + pull * np.eye(len(start))
        step = np.linalg.solve(curvature, slope)
        while (reached := loss(weights - step)) > least and np.abs(step).max() > 1e-6:
            step = step / 2
        weights, least = weights - step, reached
        if np.abs(step).max() < 1e-3:
            break
    return weights
