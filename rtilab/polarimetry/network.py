"""A small multilayer perceptron."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from rtilab.core.arrays import Array
from rtilab.learning.model_file import ModelFile

# Keeps one wild pixel from steering a batch.
FEATURE_LIMIT = 8


@dataclass(frozen=True, eq=False)
class Network:
    mean: Array
    scale: Array
    layers: list[Array]
    """Each layer's weights, with the biases as a last row."""

    def standard(self, features: Array) -> Array:
        standard: Array = features - self.mean
        standard *= self.scale
        return standard.clip(-FEATURE_LIMIT, FEATURE_LIMIT, out=standard)

    def __call__(self, features: Array) -> Array:
        values = self.standard(features)
        for layer in self.layers:
            values = values @ layer[:-1]
            values += layer[-1]
            if layer is not self.layers[-1]:
                np.maximum(values, 0, out=values)
        return values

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
