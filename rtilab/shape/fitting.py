"""The photometric stereo kernel: a reflectance model fitted to each pixel by robust Gauss-Newton.

    value = diffuse · (n·l) + gloss · masking / (1 + sharpness · |h across n|²)² + ambient

The gloss term is a GGX lobe round the half vector h, which brushing may stretch. Highlights are thus
evidence, not outliers, and on bare metal they are all there is. Ambient takes up inter-reflection. Cast
shadows, and whatever else the model misses, are weighted down. Priors settle what the lights leave open.

Values are divided by each pixel's mean, so the constants hold at any exposure. Pixels are fitted a tile at a
time. Inner loops run along the tile and are kept short, so that they compile to SIMD and overlap; a pixel's
place in its tile changes only its rounding. Most pixels settle in a step or two, so those that need more
are gathered in a second tile, which keeps the lanes full.
"""

from typing import Any

import numpy as np

from rtilab.core.arrays import Array
from rtilab.core.jit import kernel

F = np.float32
_0, _1, _2 = F(0), F(1), F(2)
# The compiler unrolls loops much shorter than this instead of vectorising them.
LANES = 64
STRAGGLERS = 48
"""A tile with no more active pixels than this hands them on."""

# The terms of a linearised observation. The first six are solved together, and the stretch on its own.
DIFFUSE, GLOSS, SHARPNESS, AMBIENT, TILT_X, TILT_Y, MISS, STRETCH, SKEW, WEIGHT = range(10)

CLIPPED = F(0.97)
MASKING = F(2.6)
"""The lobe fades where n·l falls below the inverse of this."""
DULLEST, USUAL_SHARPNESS, SHARPEST = F(9), F(14), F(2000)
STARTS = ((F(0), F(145), F(1)), (F(0.7), F(8.3), F(1)), (F(1), F(9), F(0.92)))
"""How far from the matte normal towards the mirror normal, the sharpness, and a handicap on the misfit."""
CLEARLY_MATTE = F(0.005)
"""The share of a level pixel's energy that the first start may miss without the others being tried."""
LEAST_NOISE = F(0.029)
MOST_STEPS, LONGEST_STEP, SETTLED_STEP = 6, F(0.35), F(0.015)
"""Steps of the normal are in radians."""

_ROWS = ["mean", "white", "brightest", "energy", "misfit", "active", "steps", "variance", "tilt_variance"]
_ROWS += ["diffuse", "gloss", "sharpness", "ambient", "stretch", "skew"]
TILE = np.dtype(
    [("pixel", np.int32, (LANES,))]
    + [(name, F, (LANES,)) for name in _ROWS]
    + [(name, F, (3, LANES)) for name in ("normal", "matte", "mirror", "trial", "stretch_sums")]
    + [("terms", F, (2, WEIGHT + 1, LANES)), ("sums", F, (MISS + 1, MISS + 1, LANES))]
    + [("solution", F, (MISS, LANES))]
)
_STATE_ROWS = 1 + len(_ROWS) + 3
"""What a pixel takes with it to another tile: everything up to and with its normal."""
_LAMP_ROWS = ("value", "x", "y", "z", "to_half", "dimming", "weight")
LAMP = np.dtype([(name, F, (LANES,)) for name in _LAMP_ROWS])
"""What one lamp does at each pixel of a tile. The half vector is (x, y, z + 1) · to_half."""


@kernel
def _set_unit(vectors: Array, i: int, x: Any, y: Any, z: Any) -> None:
    scale = _1 / np.sqrt(x * x + y * y + z * z)
    vectors[0, i], vectors[1, i], vectors[2, i] = x * scale, y * scale, z * scale


@kernel
def _clear(tile: Any, unknowns: int) -> None:
    for row in range(unknowns + 1):
        for column in range(row + 1):
            for i in range(LANES):
                tile.sums[row, column, i] = _0


@kernel
def _eliminate(tile: Any, unknowns: int) -> None:
    """Solve the lower triangle of `sums`, with the right side as its last row. Leaves inverse pivots."""
    sums, solution = tile.sums, tile.solution
    for pivot in range(unknowns):
        for i in range(LANES):
            sums[pivot, pivot, i] = _1 / max(sums[pivot, pivot, i], F(1e-6))
        for row in range(pivot + 1, unknowns + 1):
            for i in range(LANES):
                solution[0, i] = sums[row, pivot, i] * sums[pivot, pivot, i]
            for column in range(pivot + 1, min(row + 1, unknowns)):
                for i in range(LANES):
                    sums[row, column, i] -= solution[0, i] * sums[column, pivot, i]
    for pivot in range(unknowns - 1, -1, -1):
        for i in range(LANES):
            solution[pivot, i] = sums[unknowns, pivot, i] * sums[pivot, pivot, i]
        for column in range(pivot):
            for i in range(LANES):
                sums[unknowns, column, i] -= sums[pivot, column, i] * solution[pivot, i]


@kernel
def _find_matte_normal(tile: Any, lamps: Array) -> None:
    """Least squares that trusts middling values most."""
    sums = tile.sums
    _clear(tile, 3)
    for lamp in lamps:
        for i in range(LANES):
            square = lamp.value[i] * lamp.value[i]
            lamp.weight[i] = (square + F(1e-4)) / ((square + F(0.29)) * (_1 + F(0.076) * square))
    # Lamps are added in pairs, which halves the stores.
    for first in range(0, len(lamps), 2):
        one, two = lamps[first], lamps[min(first + 1, len(lamps) - 1)]
        share = _1 if first + 1 < len(lamps) else _0
        for i in range(LANES):
            a = one.x[i], one.y[i], one.z[i], one.value[i]
            b = two.x[i], two.y[i], two.z[i], two.value[i]
            weight, other = one.weight[i], share * two.weight[i]
            for row in range(4):
                for column in range(4):
                    if column <= row:
                        sums[row, column, i] += weight * a[row] * a[column] + other * b[row] * b[column]
    _eliminate(tile, 3)
    for i in range(LANES):
        _set_unit(tile.matte, i, tile.solution[0, i], tile.solution[1, i], max(tile.solution[2, i], F(0.05)))
        tile.energy[i], tile.misfit[i], tile.active[i] = sums[3, 3, i], F(1e30), _1


@kernel
def _find_mirror_normal(tile: Any, lamps: Array) -> None:
    """The mean half vector of the brightest values."""
    mirror = tile.mirror
    for i in range(LANES):
        mirror[0, i], mirror[1, i], mirror[2, i] = _0, _0, F(1e-6)
    for lamp in lamps:
        for i in range(LANES):
            weight = lamp.value[i] * lamp.value[i] * lamp.to_half[i]
            mirror[0, i] += weight * lamp.x[i]
            mirror[1, i] += weight * lamp.y[i]
            mirror[2, i] += weight * (lamp.z[i] + _1)
    for i in range(LANES):
        _set_unit(mirror, i, mirror[0, i], mirror[1, i], mirror[2, i])


@kernel
def _blend(old: Any, new: Any, share: Any) -> Any:
    """With a share of 0 or 1 this is a choice that needs no masked store, which some processors do slowly."""
    return old * (_1 - share) + new * share


@kernel
def _try_start(tile: Any, lamps: Array, share: Any, sharpness: Any, handicap: Any) -> None:
    """Fit the two brightnesses at a trial normal. Active pixels take the trial if it is their best so far."""
    sums, trial, matte, mirror, kept = tile.sums, tile.trial, tile.matte, tile.mirror, tile.solution
    _clear(tile, 2)
    for i in range(LANES):
        x, y = _blend(matte[0, i], mirror[0, i], share), _blend(matte[1, i], mirror[1, i], share)
        _set_unit(trial, i, x, y, _blend(matte[2, i], mirror[2, i], share))
    for lamp in lamps:
        for i in range(LANES):
            cosine = trial[0, i] * lamp.x[i] + trial[1, i] * lamp.y[i] + trial[2, i] * lamp.z[i]
            half, shading = lamp.to_half[i] * (cosine + trial[2, i]), max(cosine, _0)
            spread = _1 + sharpness - sharpness * half * half
            kept[0, i], kept[1, i] = shading, spread * spread
        for i in range(LANES):
            shading, weight = kept[0, i], lamp.weight[i]
            lobe = min(_1, MASKING * shading) / kept[1, i]
            sums[0, 0, i] += weight * shading * shading
            sums[1, 0, i] += weight * shading * lobe
            sums[1, 1, i] += weight * lobe * lobe
            sums[2, 0, i] += weight * shading * lamp.value[i]
            sums[2, 1, i] += weight * lobe * lamp.value[i]
    for i in range(LANES):
        dd, dg, gg = sums[0, 0, i] + F(1e-6), sums[1, 0, i], sums[1, 1, i] * F(1.001) + F(1e-6)
        dv, gv = sums[2, 0, i], sums[2, 1, i]
        gloss = min(max((dd * gv - dg * dv) / (dd * gg - dg * dg), _0), gv / gg)
        diffuse = max((dv - dg * gloss) / dd, _0)
        misfit = max(tile.energy[i] - diffuse * dv - gloss * gv, _0)
        misfit *= handicap * (F(1.3) - F(0.3) * trial[2, i])
        taken = tile.active[i] if misfit < tile.misfit[i] else _0
        tile.misfit[i] = min(tile.misfit[i], misfit if taken else F(1e30))
        tile.diffuse[i] = _blend(tile.diffuse[i], diffuse, taken)
        tile.gloss[i] = _blend(tile.gloss[i], max(gloss, F(0.1)), taken)
        tile.sharpness[i] = _blend(tile.sharpness[i], sharpness, taken)
        for axis in range(3):
            tile.normal[axis, i] = _blend(tile.normal[axis, i], trial[axis, i], taken)


@kernel
def _count_active(tile: Any) -> int:
    count = 0
    for i in range(LANES):
        count += tile.active[i] > _0
    return count


@kernel
def _start(tile: Any, lamps: Array) -> None:
    """Metal passes for steep matte, and steps alone do not get from one to the other."""
    _find_matte_normal(tile, lamps)
    for i in range(LANES):
        # Blending with the last tile's values would leave their rounding behind.
        tile.normal[0, i], tile.normal[1, i], tile.normal[2, i] = _0, _0, _0
        tile.diffuse[i], tile.gloss[i], tile.sharpness[i], tile.tilt_variance[i] = _0, _0, _0, _0
        tile.ambient[i], tile.stretch[i], tile.skew[i] = _0, _0, _0
    for number in range(len(STARTS)):
        if number == 1:
            for i in range(LANES):
                doubt = tile.misfit[i] * (_1 + F(25) * (_1 - tile.normal[2, i]))
                tile.active[i] = _1 if doubt > CLEARLY_MATTE * tile.energy[i] else _0
            if not _count_active(tile):
                break
            _find_mirror_normal(tile, lamps)
        _try_start(tile, lamps, *STARTS[number])
    for i in range(LANES):
        tile.active[i], tile.steps[i] = _1, _0
        tile.variance[i] = F(0.0023) + F(0.74) * tile.misfit[i] / F(len(lamps))


@kernel
def _linearise(tile: Any, lamp: Any, slot: int) -> None:
    """One lamp's miss, its weight, and the model's derivatives. Gloss and sharpness move by ratios."""
    # The solution is not needed yet, so its rows carry values from one short loop to the next.
    terms, kept = tile.terms, tile.solution
    for i in range(LANES):
        nx, ny = tile.normal[0, i], tile.normal[1, i]
        cosine = nx * lamp.x[i] + ny * lamp.y[i] + tile.normal[2, i] * lamp.z[i]
        # The light along the surface, whose axes are x and y turned with the normal.
        turn = (cosine + lamp.z[i]) * tile.trial[0, i]
        kept[0, i], kept[1, i], kept[2, i] = cosine, lamp.x[i] - nx * turn, lamp.y[i] - ny * turn
    for i in range(LANES):
        u, v = (
            lamp.to_half[i] * (kept[1, i] - tile.normal[0, i]),
            lamp.to_half[i] * (kept[2, i] - tile.normal[1, i]),
        )
        kept[3, i] = pull_u = u + tile.stretch[i] * u + tile.skew[i] * v
        kept[4, i] = pull_v = v - tile.stretch[i] * v + tile.skew[i] * u
        kept[5, i] = _1 + tile.sharpness[i] * (u * pull_u + v * pull_v)
        terms[slot, STRETCH, i], terms[slot, SKEW, i] = u * u - v * v, _2 * u * v
    for i in range(LANES):
        shading, peak = max(kept[0, i], _0), _1 / kept[5, i]
        gloss = tile.gloss[i] * peak * peak * min(_1, MASKING * shading)
        kept[5, i] = -_2 * gloss * peak * tile.sharpness[i]
        terms[slot, DIFFUSE, i], terms[slot, GLOSS, i] = shading, gloss
        terms[slot, SHARPNESS, i] = gloss * (_2 * peak - _1)
        terms[slot, MISS, i] = lamp.value[i] - (tile.diffuse[i] * shading + gloss + tile.ambient[i])
    for i in range(LANES):
        cosine, slope, diffuse = kept[0, i], kept[5, i], tile.diffuse[i]
        diffuse = diffuse if cosine > _0 else _0
        by_tilt = -_2 * slope * lamp.to_half[i] * (cosine + tile.normal[2, i])
        terms[slot, TILT_X, i] = diffuse * kept[1, i] + by_tilt * kept[3, i]
        terms[slot, TILT_Y, i] = diffuse * kept[2, i] + by_tilt * kept[4, i]
        terms[slot, STRETCH, i] *= slope
        terms[slot, SKEW, i] *= slope
    for i in range(LANES):
        # Cauchy weights, harder on shadows than on glints. Gloss is expected to be modelled less exactly.
        miss = terms[slot, MISS, i]
        gloss = terms[slot, GLOSS, i] + F(0.13) * max(miss, _0)
        expected = (F(0.76) + F(1.23) * gloss * gloss) * tile.variance[i]
        weight = _1 / (expected + miss * miss * (F(0.46) if miss < _0 else F(0.15)))
        white = tile.white[i] * lamp.dimming[i]
        is_clipped = (lamp.value[i] > CLIPPED * white) & (lamp.value[i] < F(1.001) * white)
        terms[slot, WEIGHT, i] = _0 if is_clipped & (miss < _0) else weight


@kernel
def _sum_of_pair(terms: Array, row: int, column: int, i: int) -> Any:
    first = terms[0, WEIGHT, i] * terms[0, row, i] * terms[0, column, i]
    return first + terms[1, WEIGHT, i] * terms[1, row, i] * terms[1, column, i]


@kernel
def _sum_equations(tile: Any, lamps: Array) -> None:
    """The normal equations. Lamps are added in pairs, which halves the stores."""
    terms, stretch_sums = tile.terms, tile.stretch_sums
    _clear(tile, MISS)
    for i in range(LANES):
        tile.trial[0, i] = _1 / (_1 + tile.normal[2, i])
        terms[0, AMBIENT, i], terms[1, AMBIENT, i] = _1, _1
        stretch_sums[0, i], stretch_sums[1, i], stretch_sums[2, i] = _0, _0, _0
    for first in range(0, len(lamps), 2):
        _linearise(tile, lamps[first], 0)
        if first + 1 < len(lamps):
            _linearise(tile, lamps[first + 1], 1)
        else:
            for i in range(LANES):
                terms[1, WEIGHT, i] = _0
        for i in range(LANES):
            for row in range(MISS + 1):
                for column in range(MISS + 1):
                    if column <= row:
                        tile.sums[row, column, i] += _sum_of_pair(terms, row, column, i)
            stretch_sums[0, i] += _sum_of_pair(terms, STRETCH, MISS, i)
            stretch_sums[1, i] += _sum_of_pair(terms, SKEW, MISS, i)
            stretch_sums[2, i] += _sum_of_pair(terms, STRETCH, STRETCH, i)
            stretch_sums[2, i] += _sum_of_pair(terms, SKEW, SKEW, i)


@kernel
def _add_prior(sums: Array, term: int, i: int, weight: Any, step: Any, damping: Any) -> None:
    sums[term, term, i] += weight + damping
    sums[MISS, term, i] += weight * step


@kernel
def _add_priors(tile: Any) -> None:
    """Little ambient, a middling lobe, no more gloss than is needed, and a surface that faces the camera."""
    sums = tile.sums
    for i in range(LANES):
        diffuse, gloss, sharpness = tile.diffuse[i] + F(0.05), tile.gloss[i], tile.sharpness[i]
        would_be_negative = (tile.diffuse[i] <= _0) & (sums[MISS, DIFFUSE, i] < _0)
        sums[DIFFUSE, DIFFUSE, i] += F(1e8) if would_be_negative else F(0.04)
        _add_prior(sums, AMBIENT, i, F(500) / (diffuse * diffuse), -tile.ambient[i], _0)
        _add_prior(sums, GLOSS, i, F(0.015) + F(0.094) * gloss / (gloss + diffuse), -_1, F(0.46))
        to_usual = _2 * (USUAL_SHARPNESS - sharpness) / (USUAL_SHARPNESS + sharpness)
        _add_prior(sums, SHARPNESS, i, F(1.7), to_usual, F(0.46))
        _add_prior(sums, TILT_X, i, F(3.6), -tile.normal[0, i], F(17))
        _add_prior(sums, TILT_Y, i, F(3.6), -tile.normal[1, i], F(17))


@kernel
def _ratio(step: Any) -> Any:
    """About exp(step), within bounds."""
    step = min(max(step, F(-1.3)), F(1.3))
    return (_2 + step) / (_2 - step)


@kernel
def _step(tile: Any, count: Any) -> None:
    """Move the active pixels by the solution, and retire those that have settled."""
    sums, solution, normal = tile.sums, tile.solution, tile.normal
    for i in range(LANES):
        # Only metal may have a stretched lobe: on a diffuse surface it would soak up shadows.
        freedom = F(0.012) + F(0.34) / (_1 + F(150) * tile.diffuse[i] * tile.diffuse[i])
        prior = _1 / (freedom * freedom)
        rate = _1 / (F(0.6) * tile.stretch_sums[2, i] + prior + _2)
        stretch = tile.stretch[i] + rate * (tile.stretch_sums[0, i] - prior * tile.stretch[i])
        skew = tile.skew[i] + rate * (tile.stretch_sums[1, i] - prior * tile.skew[i])
        excess = max(_1, np.sqrt(stretch * stretch + skew * skew) / F(0.92))
        tile.stretch[i], tile.skew[i] = stretch / excess, skew / excess
    for i in range(LANES):
        active, u, v = tile.active[i], solution[TILT_X, i], solution[TILT_Y, i]
        length = np.sqrt(u * u + v * v)
        share = active / max(_1, length / LONGEST_STEP)
        nx, ny, u, v = normal[0, i], normal[1, i], u * share, v * share
        drop = u * nx + v * ny
        turn = drop * tile.trial[0, i]
        _set_unit(tile.trial, i, nx + u - nx * turn, ny + v - ny * turn, max(normal[2, i] - drop, F(0.02)))
        for axis in range(3):
            normal[axis, i] = _blend(normal[axis, i], tile.trial[axis, i], active)
        sharper = _ratio(share * solution[SHARPNESS, i])
        tile.gloss[i] = max(tile.gloss[i] * _ratio(share * solution[GLOSS, i]) * sharper, F(0.003))
        tile.sharpness[i] = min(max(tile.sharpness[i] * sharper, DULLEST), SHARPEST)
        tile.diffuse[i] = diffuse = max(tile.diffuse[i] + share * solution[DIFFUSE, i], _0)
        tile.ambient[i] += share * solution[AMBIENT, i]
        surprise = sums[MISS, MISS, i] / count
        variance = F(0.63) * tile.variance[i] * surprise + LEAST_NOISE * LEAST_NOISE
        tile.variance[i] = _blend(tile.variance[i], variance, active)
        tilt_variance = (sums[TILT_X, TILT_X, i] + sums[TILT_Y, TILT_Y, i]) * max(F(1.4) * surprise, F(0.5))
        tile.tilt_variance[i] = _blend(tile.tilt_variance[i], tilt_variance, active)
        # The glossier a pixel, the further it may still have to go after a short step.
        onward = length * (diffuse + F(2.2) * tile.gloss[i] / tile.sharpness[i])
        tile.steps[i] += _1
        tile.active[i] = active if (onward > SETTLED_STEP * diffuse) & (tile.steps[i] < MOST_STEPS) else _0


@kernel
def _fill(row: Array, source: Array, first: int) -> None:
    """A tile's part of one value per pixel, or the one value of them all."""
    part = source[first : first + LANES]
    for i in range(len(part)):
        row[i] = part[i]
    for i in range(len(part), LANES):
        row[i] = source[-1]


@kernel
def _larger(one: Any, other: Any) -> Any:
    """Of two positive values, by their bits."""
    return np.int32(max(F(one).view(np.int32), F(other).view(np.int32))).view(F)


@kernel
def _load(tile: Any, lamps: Array, signals: Array, directions: Array, strengths: Array, first: int) -> None:
    for i in range(LANES):
        tile.pixel[i], tile.mean[i], tile.brightest[i] = first + i, F(1e-20), _0
    for index, lamp in enumerate(lamps):
        if first == 0 or directions.shape[2] > 1:
            _fill(lamp.x, directions[index, 0], first)
            _fill(lamp.y, directions[index, 1], first)
            _fill(lamp.z, directions[index, 2], first)
            for i in range(LANES):
                lamp.to_half[i] = _1 / np.sqrt(F(2.000001) + _2 * lamp.z[i])
        if first == 0 or strengths.shape[1] > 1:
            _fill(lamp.dimming, strengths[index], first)
            for i in range(LANES):
                lamp.dimming[i] = _1 / lamp.dimming[i]
        values = signals[first // LANES, index]
        for i in range(len(values)):
            value = values[i] * lamp.dimming[i]
            lamp.value[i] = value = value if (value > _0) & (value < F(1e30)) else _0
            tile.mean[i] += value / F(len(lamps))
            tile.brightest[i] = _larger(tile.brightest[i], value)
    for i in range(LANES):
        tile.white[i] = _1 / tile.mean[i]
    for lamp in lamps:
        for i in range(LANES):
            lamp.value[i] *= tile.white[i]


@kernel
def _store(tile: Any, normals: Array, maps: Array) -> None:
    found = tile.solution
    for i in range(LANES):
        is_lit = tile.brightest[i] > _0
        found[0, i] = tile.diffuse[i] * tile.mean[i] if is_lit else _0
        # A lobe seen only by its tail can be guessed far too bright.
        found[1, i] = min(F(4) * tile.gloss[i] / (tile.sharpness[i] + _1) * tile.mean[i], tile.brightest[i])
        found[2, i] = F(180 / np.pi) * np.sqrt(tile.tilt_variance[i]) if is_lit else F(90)
        found[3, i] = np.sqrt(max(tile.variance[i] - LEAST_NOISE * LEAST_NOISE, _0))
    for i in range(LANES):
        if 0 <= tile.pixel[i] < len(normals):
            for axis in range(3):
                normals[tile.pixel[i], axis] = tile.normal[axis, i]
            for row in range(4):
                maps[row, tile.pixel[i]] = found[row, i]


@kernel
def _hand_on(fresh: Any, slow: Any, tile_rows: Array, lamp_rows: Array, stride: int, first_lane: int) -> int:
    """Copy active pixels into the slow tile's idle lanes. Returns the first lane left over, or LANES."""
    free = 0
    for lane in range(first_lane, LANES):
        if not fresh.active[lane]:
            continue
        while slow.active[free]:
            free += 1
            if free == LANES:
                return lane
        for row in range(_STATE_ROWS):
            tile_rows[1, row, free] = tile_rows[0, row, lane]
        for row in range(0, lamp_rows.shape[1], stride):
            lamp_rows[1, row, free] = lamp_rows[0, row, lane]
    return LANES


@kernel
def fit_pixels(
    signals: Array,
    directions: Array,
    strengths: Array,
    tiles: Array,
    lamps: Array,
    tile_rows: Array,
    lamp_rows: Array,
    normals: Array,
    maps: Array,
) -> None:
    """Signals, as tiles × N × LANES, to P × 3 normals and 4 × P maps: albedo, gloss, uncertainty and misfit.

    `directions` are N × 3 × P and `strengths` N × P, with a P of 1 if all pixels share them. `tiles` are two
    zeroed TILEs to work in, and `lamps` 2 × N of LAMP. The `rows` are the same memory, as 2 × rows × LANES.
    """
    fresh, slow = tiles[0], tiles[1]
    # Where all pixels share their lights, only the values need moving.
    stride = len(_LAMP_ROWS) if directions.shape[2] == strengths.shape[1] == 1 else 1
    for i in range(LANES):
        slow.pixel[i] = -1
    # Each turn steps one of the two tiles until at most `most_left` of its pixels are active.
    first: Any = np.intp(0)
    lane: Any = np.intp(LANES)
    most_left = LANES
    while most_left:
        lane = _hand_on(fresh, slow, tile_rows, lamp_rows, stride, lane)
        if lane < LANES:
            which, most_left = 1, LANES - 1
        elif first < len(normals):
            _load(fresh, lamps[0], signals, directions, strengths, first)
            for row in range(0 if first else lamp_rows.shape[1]):
                _fill(lamp_rows[1, row], lamp_rows[0, row], first)
            _start(fresh, lamps[0])
            which, most_left, first, lane = 0, STRAGGLERS, first + LANES, 0
        else:
            which, most_left = 1, 0
        tile = tiles[which]
        for _ in range(MOST_STEPS):
            if _count_active(tile) <= most_left:
                break
            _sum_equations(tile, lamps[which])
            _add_priors(tile)
            _eliminate(tile, MISS)
            _step(tile, F(len(directions)))
        _store(tile, normals, maps)
