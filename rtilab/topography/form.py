"""Remove the part's shape, leaving its texture."""

from typing import Annotated, Literal

import numpy as np
from numpy.polynomial.legendre import legvander

from rtilab.core.arrays import Array
from rtilab.core.documents import one_of

_DEGREES = {"none": 0, "plane": 1, "2": 2, "3": 3}
Form = Annotated[Literal["none", "plane", "2", "3"], one_of(*_DEGREES)]


def _basis(used: Array, degree: int) -> Array:
    """Legendre polynomials over the measured stretch of one axis, where they are well conditioned."""
    first, last = np.flatnonzero(used)[[0, -1]]
    return legvander((2 * np.arange(len(used)) - first - last) / max(last - first, 1), degree)


def remove_form(heights: Array, form: str) -> Array:
    """Subtract the least-squares polynomial of that total degree; "none" subtracts the mean. Holes stay."""
    degree = _DEGREES[form]
    measured = ~np.isnan(heights)
    centred = heights - np.float64(heights.flat[measured.argmax()])
    down, across = (_basis(measured.max(axis), degree) for axis in (1, 0))
    terms = degree + 1
    # Every term is a product f(x) g(y), so the normal equations need no matrix with a row per pixel.
    pairs = [np.einsum("na,nb->nab", each, each).reshape(len(each), -1) for each in (down, across)]
    gram = np.einsum("ya,yb->ab", pairs[0], np.einsum("yx,bx->yb", measured, pairs[1].T.copy()))
    gram = gram.reshape((terms,) * 4).transpose(0, 2, 1, 3).reshape(terms**2, -1)
    by_row = np.einsum("yx,bx->yb", np.where(measured, centred, 0), across.T.copy())
    moments = np.einsum("ya,yb->ab", down, by_row).ravel()
    kept = np.add.outer(np.arange(terms), np.arange(terms)).ravel() <= degree
    weights = np.zeros(terms**2)
    weights[kept] = np.linalg.lstsq(gram[np.ix_(kept, kept)], moments[kept], rcond=1e-13)[0]
    texture: Array = centred - np.einsum("yb,bx->yx", down @ weights.reshape(terms, terms), across.T.copy())
    # What is left of a perfect form is rounding error, whose skew and lay would mean nothing.
    if np.nanmax(np.abs(texture)) <= 1e-12 * np.nanmax(np.abs(centred)):
        texture *= 0
    return texture
