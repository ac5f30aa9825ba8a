"""How likely each pixel's class is to be right."""

import cv2
import numpy as np

from rtilab.core.arrays import Array

# Neighbouring units are not independent witnesses, so their evidence is divided by this.
TEMPERATURE = 1.5
SMOOTHING = 2.0


def confidence_of(evidence: Array, labels: Array) -> Array:
    """uint8, from K × H × W log-likelihoods: the class's posterior, averaged over its pixels nearby."""
    odds = np.exp(np.maximum((evidence - evidence.max(axis=0)) / np.float32(TEMPERATURE), -20))
    odds /= odds.sum(axis=0)
    chances = np.zeros(labels.shape, np.float32)
    for label, posterior in enumerate(odds, 1):
        if (own := labels == label).any():
            total, weight = (
                cv2.GaussianBlur(each, (0, 0), SMOOTHING) for each in (posterior * own, own.astype("f4"))
            )
            np.divide(total, weight, chances, where=own)
    return in_steps(chances)


def in_steps(chances: Array) -> Array:
    """Sixteen steps from 0 to 255: as fine as it is known, and the file stays small."""
    return np.asarray((chances * 15 + 0.5).astype(np.uint8) * np.uint8(17))
