"""A small multilayer perceptron. scikit-learn's has no angular loss and no decaying Adam step."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np

from rtilab.core.arrays import Array
from rtilab.learning.model_file import ModelFile

BATCH = 128
PEAK_RATE = 6e-3
DECAY = 0.05
# Keeps one wild pixel from steering a batch.
FEATURE_LIMIT = 8

Loss = Callable[[Array, Array], Array]
"""The gradient of a loss at a batch of outputs, given their targets."""


def distance_loss(outputs: Array, normals: Array) -> Array:
    """The distance itself, not its square: the mean angle is what is scored."""
    miss = outputs - normals
    return np.asarray(miss / np.sqrt((miss * miss).sum(1, keepdims=True) + 1e-5))


def entropy_loss(outputs: Array, one_hot: Array) -> Array:
    odds = np.exp(np.maximum(outputs - outputs.max(1, keepdims=True), -20))
    return np.asarray(odds / odds.sum(1, keepdims=True) - one_hot)


@dataclass(frozen=True, eq=False)
class Network:
    mean: Array
    scale: Array
    layers: list[Array]
    """Each layer's weights, with the biases as a last row."""

    def _standard(self, features: Array) -> Array:
        standard: Array = features - self.mean
        standard *= self.scale
        return standard.clip(-FEATURE_LIMIT, FEATURE_LIMIT, out=standard)

    def _activations(self, standard: Array) -> list[Array]:
        values = [standard]
        for layer in self.layers:
            values.append(values[-1] @ layer[:-1])
            values[-1] += layer[-1]
            if layer is not self.layers[-1]:
                np.maximum(values[-1], 0, out=values[-1])
        return values

    def __call__(self, features: Array) -> Array:
        return self._activations(self._standard(features))[-1]

    def arrays(self) -> dict[str, Array]:
        return {"mean": self.mean, "scale": self.scale} | {f"layer{i}": w for i, w in enumerate(self.layers)}

    @classmethod
    def read(cls, file: ModelFile[Any], name: str, inputs: int, outputs: int) -> Self:
        mean, scale = (
            file.array(f"{name}.{part}", (inputs,)).astype(np.float32) for part in ("mean", "scale")
        )
        layers: list[Array] = []
        while not layers or f"{name}.layer{len(layers)}" in file.arrays:
            layers.append(file.array(f"{name}.layer{len(layers)}", (inputs + 1, None)).astype(np.float32))
            inputs = layers[-1].shape[1]
        if inputs != outputs:
            raise file.damaged(f"'{name}' has {inputs} outputs, not {outputs}")
        return cls(mean, scale, layers)


def fit_network(
    features: Array, targets: Array, loss: Loss, hidden: tuple[int, ...], steps: int, seed: int
) -> Network:
    """AdamW on batches, with a rate that warms up and then falls to zero."""
    rng = np.random.default_rng(seed)
    shapes = [
        (rows + 1, columns) for rows, columns in pairwise((features.shape[1], *hidden, targets.shape[1]))
    ]
    ends = np.cumsum([rows * columns for rows, columns in shapes])
    # The layers are views of one vector, so that a step is a few calls whatever the depth.
    weights, gradient, drift, energy = np.zeros((4, ends[-1]), np.float32)
    layers, gradients = (
        [part.reshape(shape) for part, shape in zip(np.split(flat, ends[:-1]), shapes, strict=True)]
        for flat in (weights, gradient)
    )
    for layer in layers:
        layer[:-1] = rng.normal(0, len(layer) ** -0.5, layer[:-1].shape)
    spread = features.std(0, dtype=float)
    scale = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 1e-5)
    network = Network(features.mean(0, dtype=float).astype(np.float32), scale.astype(np.float32), layers)
    standard = np.ascontiguousarray(network._standard(features))
    for step in range(steps):
        batch = rng.integers(len(standard), size=BATCH)
        *inputs, outputs = network._activations(standard[batch])
        error = loss(outputs, targets[batch])
        for depth in reversed(range(len(layers))):
            np.matmul(inputs[depth].T, error, out=gradients[depth][:-1])
            error.sum(0, out=gradients[depth][-1])
            if depth:
                error = (error @ layers[depth][:-1].T) * (inputs[depth] > 0)
        # The offset keeps a dead unit's averages out of the denormal range, where arithmetic crawls.
        gradient += 1e-12
        drift += 0.1 * (gradient - drift)
        energy += 0.01 * (gradient * gradient - energy)
        rate = PEAK_RATE * min((step + 1) / 200, 1 - step / steps)
        weights -= rate * (drift / (np.sqrt(energy) + 1e-6) + DECAY * weights)
    return network
