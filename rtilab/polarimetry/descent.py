"""Train a network. scikit-learn's has no angular loss and no decaying Adam step."""

from itertools import pairwise

import numpy as np

# The kernels multiply with this BLAS, and `serial_blas` reaches only one that is already loaded.
import scipy.linalg  # noqa: F401

from rtilab.core.arrays import Array
from rtilab.core.jit import kernel
from rtilab.polarimetry.network import Network

BATCH = 128
PEAK_RATE = 6e-3
DECAY = 0.05


@kernel
def _to_error(outputs: Array, target: Array, is_class: bool) -> None:
    """Replace one pixel's outputs by the gradient of its loss.

    For a class that is the cross-entropy. For a normal it is the distance itself, not its square: the mean
    angle is what is scored.
    """
    total, most = np.float32(0), outputs[0]
    for value in outputs:
        most = max(most, value)
    for i in range(len(outputs)):
        outputs[i] = np.exp(max(outputs[i] - most, np.float32(-20))) if is_class else outputs[i] - target[i]
        total += outputs[i] if is_class else outputs[i] * outputs[i]
    for i in range(len(outputs)):
        outputs[i] = outputs[i] / total - target[i] if is_class else outputs[i] / np.sqrt(total + 1e-5)


@kernel
def _layer(flat: Array, sizes: Array, starts: Array, depth: int) -> Array:
    return flat[starts[depth] : starts[depth + 1]].reshape(sizes[depth] + 1, sizes[depth + 1])


@kernel
def _batch(rows: Array, sizes: Array, depth: int) -> Array:
    return rows[depth, : BATCH * sizes[depth]].reshape(BATCH, sizes[depth])


@kernel
def _forward(weights: Array, sizes: Array, starts: Array, values: Array) -> None:
    for depth in range(len(sizes) - 1):
        layer, out = _layer(weights, sizes, starts, depth), _batch(values, sizes, depth + 1)
        np.dot(_batch(values, sizes, depth), layer[:-1], out)
        bias, floor = layer[-1], np.float32(0 if depth < len(sizes) - 2 else -np.inf)
        for pixel in range(BATCH):
            row = out[pixel]
            for i in range(len(row)):
                row[i] = max(row[i] + bias[i], floor)


@kernel
def _backward(weights: Array, sizes: Array, starts: Array, values: Array, gradient: Array) -> None:
    """Each layer's values give way to their errors. The last row of `values` is scratch."""
    for depth in range(len(sizes) - 2, -1, -1):
        error, slopes = _batch(values, sizes, depth + 1), _layer(gradient, sizes, starts, depth)
        np.dot(_batch(values, sizes, depth).T, error, slopes[:-1])
        bias = slopes[-1]
        bias[:] = 0
        for pixel in range(BATCH):
            row = error[pixel]
            for i in range(len(row)):
                bias[i] += row[i]
        if depth:
            own, passed = values[depth], values[-1, : BATCH * sizes[depth]]
            np.dot(error, _layer(weights, sizes, starts, depth)[:-1].T, passed.reshape(BATCH, sizes[depth]))
            for i in range(len(passed)):
                own[i] = passed[i] * np.float32(own[i] > 0)


@kernel
def _descend(
    inputs: Array,
    targets: Array,
    is_class: bool,
    batches: Array,
    sizes: Array,
    starts: Array,
    state: Array,
    values: Array,
) -> None:
    """AdamW, with a rate that warms up and then falls to zero."""
    weights, gradient, drift, energy = state[0], state[1], state[2], state[3]
    first, last = _batch(values, sizes, 0), _batch(values, sizes, len(sizes) - 1)
    for step in range(len(batches)):
        for pixel in range(BATCH):
            source, row = inputs[batches[step, pixel]], first[pixel]
            for i in range(len(row)):
                row[i] = source[i]
        _forward(weights, sizes, starts, values)
        for pixel in range(BATCH):
            _to_error(last[pixel], targets[batches[step, pixel]], is_class)
        _backward(weights, sizes, starts, values, gradient)
        rate = np.float32(PEAK_RATE * min((step + 1) / 200, 1 - step / len(batches)))
        for i in range(len(weights)):
            # The offset keeps a dead unit's averages out of the denormal range, where arithmetic crawls.
            slope = gradient[i] + np.float32(1e-12)
            drift[i] += np.float32(0.1) * (slope - drift[i])
            energy[i] += np.float32(0.01) * (slope * slope - energy[i])
            push = drift[i] / (np.sqrt(energy[i]) + np.float32(1e-6))
            weights[i] -= rate * (push + np.float32(DECAY) * weights[i])


def fit_network(
    features: Array, targets: Array, outputs: int, hidden: tuple[int, ...], steps: int, seed: int
) -> Network:
    """A classifier if `targets` are labels below `outputs`, a regressor if they are vectors."""
    rng, sizes = np.random.default_rng(seed), np.array([features.shape[1], *hidden, outputs])
    starts = np.cumsum([0, *((rows + 1) * columns for rows, columns in pairwise(sizes))])
    # The layers are views of one vector, so that a step is one loop whatever the depth.
    state = np.zeros((4, starts[-1]), np.float32)
    layers = [_layer(state[0], sizes, starts, depth) for depth in range(len(sizes) - 1)]
    for layer in layers:
        layer[:-1] = rng.normal(0, len(layer) ** -0.5, layer[:-1].shape)
    spread = features.std(0, dtype=float)
    scale = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 1e-5)
    network = Network(features.mean(0, dtype=float).astype(np.float32), scale.astype(np.float32), layers)
    is_class = targets.ndim == 1
    inputs, wanted = (
        np.ascontiguousarray(each, np.float32)
        for each in (
            network.standard(features),
            np.eye(outputs, dtype="f4")[targets] if is_class else targets,
        )
    )
    values = np.empty((len(sizes) + 1, BATCH * sizes.max()), np.float32)
    batches = rng.integers(len(inputs), size=(steps, BATCH))
    _descend(inputs, wanted, is_class, batches, sizes, starts, state, values)
    return network
