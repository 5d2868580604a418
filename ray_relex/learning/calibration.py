"""Confidence that can be read as the chance of being right."""

import numpy as np
from scipy.special import log_softmax, softmax

_PRIOR_SPREAD = 0.4
_BINS = 10


def fit_temperature(logits: np.ndarray, gold: np.ndarray, shares: np.ndarray | None = None) -> float:
    """The divisor of held-out logits that makes their labels most likely, with classes weighed by `shares`.

    A prior around 1 keeps a few rows that all happen to be right from making the model certain.
    """
    weights = np.ones(len(gold)) if shares is None else shares[gold] / np.bincount(gold)[gold] + 1e-9
    weights *= weights.sum() / np.square(weights).sum()  # They now sum to the effective number of rows.
    powers = np.linspace(-2, 2, 81)
    likelihoods = [weights @ log_softmax(np.exp(power) * logits, 1)[np.arange(len(gold)), gold] for power in powers]
    return float(np.exp(-powers[np.argmax(likelihoods - np.square(powers / _PRIOR_SPREAD) / 2)]))


def matched_temperature(probabilities: np.ndarray, others: np.ndarray) -> float:
    """The divisor that makes a model as sure, on average, as another is of the same rows."""
    temperatures = np.exp(np.linspace(-2, 2, 81))
    means = np.array([at_temperature(probabilities, temperature).max(1).mean() for temperature in temperatures])
    return float(temperatures[np.abs(means - others.max(1).mean()).argmin()])


def logits_of(probabilities: np.ndarray) -> np.ndarray:
    return np.asarray(np.log(np.maximum(probabilities, 1e-30)))


def at_temperature(probabilities: np.ndarray, temperature: float) -> np.ndarray:
    return probabilities if temperature == 1 else softmax(logits_of(probabilities) / temperature, 1)


def calibration_error(confidence: np.ndarray, right: np.ndarray) -> float:
    """The mean gap between confidence and accuracy, over ten bins of equal width (Naeini et al. 2015)."""
    bins = np.minimum(confidence * _BINS, _BINS - 1).astype(int)
    return float(np.abs(np.bincount(bins, confidence - right)).sum() / len(right))
