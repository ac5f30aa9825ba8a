"""Mark hot loops for compiling.

Kernels are serial and release the GIL; `thread_map` runs them on tiles. Numba's own thread pool is
avoided because its default backend aborts when two Python threads enter it.

Numba's cache only notices changes to a kernel's own file: keep a kernel and those it calls together.

A kernel is compiled again for each literal number that another passes it, unless that is an `np.intp`.

Keeping the lesser of two floats in place compiles to a masked store, which AMD processors do very slowly. So
kernels write it elsewhere, or compare the bits of positive floats as integers, which order the same.
"""

import threading
from collections.abc import Callable
from functools import cache, cached_property, partial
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

    @cached_property
    def inlined(self) -> Any:
        """For other kernels to call. Otherwise the run that compiles them would round unlike later ones."""
        return _compiler()(self._function, forceinline=True, no_cpython_wrapper=True)

    def __call__(self, *arguments: Any) -> Any:
        if self._has_run:
            return self._compiled(*arguments)
        with _loading:
            self._compiled = self._compiled or _compiler()(self._function, cache=True)
        result, self._has_run = self._compiled(*arguments), True
        if self._compiled.stats.cache_misses:
            _announce_compiling()
        return result


@cache
def _compiler() -> Any:
    import numba
    from numba.extending import typeof_impl

    # What Numba sees when one kernel calls another.
    typeof_impl.register(_Kernel, lambda kernel, _: numba.typeof(kernel.inlined))
    # Each wrapper that is left out spares compiling the whole kernel once more.
    return partial(numba.njit, nogil=True, error_model="numpy", fastmath=_FAST_MATH, no_cfunc_wrapper=True)


@cache
def _announce_compiling() -> None:
    announce("Compiling for this machine; later runs skip this.")


def kernel(function: F) -> F:
    return cast(F, _Kernel(function))
