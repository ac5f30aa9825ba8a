"""Per-pixel work on 8-bit RGB rows, flattened."""

import numpy as np

from rtilab.core.arrays import Array
from rtilab.core.jit import kernel

_RUN = 256


@kernel
def _weigh(values: Array, weights: Array, first: int, offsets: Array, sums: Array) -> None:
    """Three rows of `weights @ values + offsets`. Twelve weights at a time just fill AVX2's registers."""
    r, g, b = sums[0], sums[1], sums[2]
    for i in range(len(r)):
        r[i], g[i], b[i] = offsets[first], offsets[first + 1], offsets[first + 2]
    for n in range(0, len(values), 4):
        p, q, s = weights[first, n:], weights[first + 1, n:], weights[first + 2, n:]
        p0, p1, p2, p3 = p[0], p[1], p[2], p[3]
        q0, q1, q2, q3 = q[0], q[1], q[2], q[3]
        s0, s1, s2, s3 = s[0], s[1], s[2], s[3]
        v0, v1, v2, v3 = values[n], values[n + 1], values[n + 2], values[n + 3]
        for i in range(len(r)):
            x0, x1, x2, x3 = v0[i], v1[i], v2[i], v3[i]
            r[i] = r[i] + p0 * x0 + p1 * x1 + p2 * x2 + p3 * x3
            g[i] = g[i] + q0 * x0 + q1 * x1 + q2 * x2 + q3 * x3
            b[i] = b[i] + s0 * x0 + s1 * x1 + s2 * x2 + s3 * x3


@kernel
def _byte(value: np.float32) -> np.uint8:
    return np.uint8(min(max(np.int32(value + np.float32(0.5)), np.int32(0)), np.int32(255)))


@kernel
def _mix_alike(frames: Array, weights: Array, offsets: Array, out: Array) -> None:
    values, sums = np.zeros((weights.shape[1], _RUN), np.float32), np.empty((3, _RUN), np.float32)
    for start in range(0, frames.shape[1], _RUN):
        for n in range(len(frames)):
            source, target = frames[n, start : start + _RUN], values[n]
            for i in range(len(source)):
                target[i] = source[i]
        for first in range(0, len(out), 3):
            _weigh(values, weights, first, offsets, sums)
            for k in range(3):
                total, stored = sums[k], out[first + k, start : start + _RUN]
                for i in range(len(stored)):
                    stored[i] = _byte(total[i])


@kernel
def _mix_across(frames: Array, weights: Array, offsets: Array, out: Array) -> None:
    values, sums = np.zeros((weights.shape[1], _RUN), np.float32), np.empty((3, _RUN), np.float32)
    for start in range(0, frames.shape[1], 3 * _RUN):
        for n in range(len(frames)):
            source = frames[n, start : start + 3 * _RUN]
            r, g, b = values[3 * n], values[3 * n + 1], values[3 * n + 2]
            for i in range(len(source) // 3):
                r[i], g[i], b[i] = source[3 * i], source[3 * i + 1], source[3 * i + 2]
        for k in range(len(out)):
            _weigh(values, weights, 3 * k, offsets, sums)
            stored, r, g, b = out[k, start : start + 3 * _RUN], sums[0], sums[1], sums[2]
            for i in range(len(stored) // 3):
                stored[3 * i], stored[3 * i + 1], stored[3 * i + 2] = _byte(r[i]), _byte(g[i]), _byte(b[i])


def mix(frames: Array, weights: Array, offsets: Array) -> Array:
    """K rounded, clipped weighted sums of N × H × W × 3 frames.

    K × N weights treat the channels alike (K must be a multiple of 3); 3K × 3N weights mix them too.
    """
    is_alike = weights.shape[1] == len(frames)
    padded = np.zeros((len(weights), -(-weights.shape[1] // 4) * 4), np.float32)
    padded[:, : weights.shape[1]] = weights
    out = np.empty((len(weights) // (1 if is_alike else 3), *frames.shape[1:]), np.uint8)
    (_mix_alike if is_alike else _mix_across)(
        frames.reshape(len(frames), -1), padded, offsets.astype(np.float32), out.reshape(len(out), -1)
    )
    return out


@kernel
def split_luminance(terms: Array, zeros: Array, to_mean: Array, out: Array) -> None:
    """Turn 6 × P × 3 PTM terms into a colour and six luminance terms (3 × P × 3), on the same scales.

    `zeros` are the bytes that stand for 0, and `to_mean` weighs the terms into the mean photograph.
    """
    for i in range(terms.shape[1]):
        r = g = b = np.float32(0)
        for k in range(6):
            r += to_mean[k] * (terms[k, i, 0] - zeros[k])
            g += to_mean[k] * (terms[k, i, 1] - zeros[k])
            b += to_mean[k] * (terms[k, i, 2] - zeros[k])
        r, g, b = max(r, np.float32(0.01)), max(g, np.float32(0.01)), max(b, np.float32(0.01))
        to_full = np.float32(255) / max(r, g, b)
        out[0, i, 0], out[0, i, 1], out[0, i, 2] = _byte(r * to_full), _byte(g * to_full), _byte(b * to_full)
        projection = max(r, g, b) / (r * r + g * g + b * b)
        for k in range(6):
            along = r * terms[k, i, 0] + g * terms[k, i, 1] + b * terms[k, i, 2] - (r + g + b) * zeros[k]
            out[1 + k // 3, i, k % 3] = _byte(along * projection + zeros[k])
