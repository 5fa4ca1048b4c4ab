"""Between a boosted model's raw scores and what they stand for.

The links are "identity" and "log" for numbers; "logit" (softmax, with a score per class) and
"half_logit" for classes; and "logits" for several labels, each with its own log odds.
"""

import numpy as np
from scipy.special import expit, log_expit, log_softmax, logit, softmax

_LEAST_PROBABILITY = 1e-7


def _log_odds(link: str, scores: np.ndarray) -> np.ndarray | None:
    """The log odds of each class or label, or None under softmax."""
    if link == "logits":
        return scores
    if scores.shape[1] > 1:
        return None
    return scores * ((-2.0, 2.0) if link == "half_logit" else (-1.0, 1.0))


def probabilities(link: str, scores: np.ndarray) -> np.ndarray:
    """Return one probability per class or label."""
    log_odds = _log_odds(link, scores)
    return softmax(scores, axis=1) if log_odds is None else expit(log_odds)


def log_probabilities(link: str, scores: np.ndarray) -> np.ndarray:
    log_odds = _log_odds(link, scores)
    return log_softmax(scores, axis=1) if log_odds is None else log_expit(log_odds)


def scores_for(link: str, predictions: np.ndarray) -> np.ndarray:
    """Return the scores that stand for 2-D predictions or probabilities."""
    if link == "identity":
        return predictions
    if link == "log":
        if predictions.min() <= 0:
            raise ValueError(f"init predicts {predictions.min()}, but the loss needs more than 0.")
        return np.log(predictions)
    chances = predictions.clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
    if link == "logits":
        return logit(chances)
    if chances.shape[1] > 2:
        return np.log(chances)
    return logit(chances[:, 1:]) / (2 if link == "half_logit" else 1)
