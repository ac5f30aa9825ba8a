"""What decides whether two groups of units are two classes. `python -m tests.benchmarks.fit_weights` fits it.

A split's strength is the sum of these weights times their terms, and the default map keeps those above 0.
"""

from typing import NamedTuple


class ColourWeights(NamedTuple):
    """The terms are added to the logarithm of the difference in colour."""

    bias: float = 0.1
    size: float = 0.79
    """Log of the groups' joint mass, as in Ward's linkage."""
    separation: float = 0.41
    """Log of how many of their own deviations apart they lie: two steps of one gradient lie few."""
    grain: float = 0.41
    """Whether one is more mottled than the other."""
    thinner: float = 0.3
    """Log solidity of the thinner group: dust in folds and the rim of a paint are no classes."""
    gamut: float = -0.85
    """Log of the whole picture's spread of colour: on a drab object, small differences count."""
    contact: float = -0.53
    """How much of the shorter outline the two share."""
    ramp: float = 0.91
    """Shading counts by this power of the share of it that shows across their border."""
    darkness: float = 0.5
    """And by this power of how dark they are."""
    tint: float = 0.66
    """Not a weight: the least difference in colour, shading aside, that can prove a split."""


class FinishWeights(NamedTuple):
    """The terms are added to the logarithm of the jump across the border."""

    bias: float = -0.75
    classes: float = 1.1
    """Taken off for the log of how many classes there are already."""
    abruptness: float = 0.45
    """Log of the share of the groups' difference that the jump accounts for."""
    thinner: float = 1.3
    """Log solidity of the thinner group: the slopes of one material alternate."""
    contact: float = -0.54
    """Log of how much of the shorter outline the two share."""
    size: float = 0.15
    """Log of the smaller group's area."""
    relief: float = -0.8
    """Whether they differ in steepness: a border that follows the relief probably is relief."""
    contrast: float = 1.8
    """A visible step in brightness between solid groups that are equally steep."""


COLOUR, FINISH = ColourWeights(), FinishWeights()
