"""How Numba is set up."""

from collections.abc import Callable
from typing import Any

import numba
import numba.np.linalg
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

from rtilab.core.progress import announce

# Everything in fastmath except the promise that no value is NaN or infinite.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz", "afn"}

# Numba checks for SciPy by importing scipy.linalg, which takes as long as segmenting a small stack. SciPy is
# one of our dependencies, so the check cannot fail.
numba.np.linalg.ensure_blas = lambda: None


class _Cache(FunctionCache):  # type: ignore[misc]
    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Numba would first import all that it can compile. Cached code needs only the runtime."""
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


def compiled(function: Callable[..., Any]) -> Any:
    # Unless a called kernel is inlined, the run that compiles it rounds differently from those that load it.
    options = {"nogil": True, "forceinline": True, "no_cfunc_wrapper": True, "error_model": "numpy"}
    dispatcher = numba.njit(fastmath=_FAST_MATH, **options)(function)
    dispatcher._cache = _Cache(function)
    return dispatcher


class _CompileNotice(event.Listener):  # type: ignore[misc]
    announced = False

    def on_start(self, _: object) -> None:
        if not self.announced:
            self.announced = True
            announce("Compiling for this machine; later runs skip this.")

    def on_end(self, _: object) -> None:
        pass


event.register("numba:compile", _CompileNotice())
