"""Make a VQA model's confidence mean what it says: Platt scaling, fitted on validation answers."""

import numpy as np

IDENTITY = (1.0, 0.0)
_PULL_TO_IDENTITY = 2.0  # keeps a handful of validation answers from giving a wild fit
_BINS = 10


def _features(confidences: np.ndarray) -> np.ndarray:
    clipped = confidences.clip(1e-6, 1 - 1e-6)
    return np.stack([np.log(clipped / (1 - clipped)), np.ones_like(clipped)], axis=-1)


def calibrated(confidences: np.ndarray, calibration: tuple[float, float]) -> np.ndarray:
    return 1 / (1 + np.exp(-_features(confidences) @ np.array(calibration)))


def fit_calibration(confidences: np.ndarray, accuracies: np.ndarray) -> tuple[float, float]:
    """The slope and offset on the confidence's logit that best predict whether the answer is right."""
    features, fit = _features(confidences), np.array(IDENTITY)
    bound = features.T @ features / 4 + _PULL_TO_IDENTITY * np.eye(2)  # on the curvature, so no step overshoots
    for _ in range(100):
        errors = calibrated(confidences, (fit[0], fit[1])) - accuracies
        fit -= np.linalg.solve(bound, features.T @ errors + _PULL_TO_IDENTITY * (fit - IDENTITY))
    return max(float(fit[0]), 0.05), float(fit[1])


def calibration_error(confidences: np.ndarray, accuracies: np.ndarray) -> float:
    """The mean gap between confidence and accuracy, over bins of equal size."""
    bins = np.array_split((confidences - accuracies)[confidences.argsort()], _BINS)
    return float(sum(abs(gaps.sum()) for gaps in bins) / len(confidences))
