"""Mark hot loops for compiling.

Kernels are serial and release the GIL; `thread_map` runs them on tiles. Numba's own thread pool is
avoided because its default backend aborts when two Python threads enter it.

Numba's cache only notices changes to a kernel's own file: keep a kernel and those it calls together.

Keeping the lesser of two floats in place compiles to a masked store, which AMD processors do very slowly. So
kernels write it elsewhere, or compare the bits of positive floats as integers, which order the same.
"""

import threading
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, cast

from rtilab.core.progress import announce

F = TypeVar("F", bound=Callable[..., Any])

# Everything in fastmath except the promise that no value is NaN or infinite.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz", "afn"}
_loading = threading.Lock()


class _Kernel:
    """Numba takes long to load, so that waits for the first call, by when frames can be decoding."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._compiled: Any = None
        self._has_run = False

    def dispatcher(self) -> Any:
        with _loading:
            if self._compiled is None:
                self._compiled = _compiler()(self._function)
        return self._compiled

    def __call__(self, *arguments: Any) -> Any:
        if self._has_run:
            return self._compiled(*arguments)
        result, self._has_run = self.dispatcher()(*arguments), True
        if self._compiled.stats.cache_misses:
            _announce_compiling()
        return result


@cache
def _compiler() -> Any:
    import numba
    from numba.extending import typeof_impl

    # What Numba sees when one kernel calls another.
    typeof_impl.register(_Kernel, lambda kernel, _: numba.typeof(kernel.dispatcher()))
    # Unless a called kernel is inlined, the run that compiles it rounds differently from those that load it.
    return numba.njit(cache=True, nogil=True, forceinline=True, error_model="numpy", fastmath=_FAST_MATH)


@cache
def _announce_compiling() -> None:
    announce("Compiling for this machine; later runs skip this.")


def kernel(function: F) -> F:
    return cast(F, _Kernel(function))
