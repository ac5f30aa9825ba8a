"""How Numba is set up."""

from collections.abc import Callable
from typing import Any

import numba
import numba.np.linalg
from numba.core import event

from rtilab.core.progress import announce

# Everything in fastmath except the promise that no value is NaN or infinite.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz", "afn"}

# Numba's first call checks for SciPy by importing scipy.linalg, which takes longer than segmenting a small
# stack. SciPy is one of our dependencies, so the check cannot fail.
numba.np.linalg.ensure_blas = lambda: None


def compiled(function: Callable[..., Any]) -> Any:
    # Unless a called kernel is inlined, the run that compiles it rounds differently from those that load it.
    options = {"nogil": True, "forceinline": True, "no_cfunc_wrapper": True, "error_model": "numpy"}
    return numba.njit(cache=True, fastmath=_FAST_MATH, **options)(function)


class _CompileNotice(event.Listener):  # type: ignore[misc]
    announced = False

    def on_start(self, _: object) -> None:
        if not self.announced:
            self.announced = True
            announce("Compiling for this machine; later runs skip this.")

    def on_end(self, _: object) -> None:
        pass


event.register("numba:compile", _CompileNotice())
