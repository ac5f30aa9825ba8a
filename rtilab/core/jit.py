"""Mark hot loops for compiling.

Kernels are serial and release the GIL; `thread_map` runs them on tiles. Numba's own thread pool is
avoided because its default backend aborts when two Python threads enter it.

Numba's cache only notices changes to a kernel's own file: keep a kernel and those it calls together.

Keeping the lesser of two floats in place compiles to a masked store, which AMD processors do very slowly. So
kernels write it elsewhere, or compare the bits of positive floats as integers, which order the same.
"""

import threading
from collections.abc import Callable
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])

_loading = threading.Lock()


class _Kernel:
    """Numba takes long to load, so that waits for the first call, by when frames can be decoding."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._compiled: Any = None

    def _dispatcher(self) -> Any:
        with _loading:
            if self._compiled is None:
                from rtilab.core.compiler import compiled

                self._compiled = compiled(self._function)
        return self._compiled

    def __call__(self, *arguments: Any) -> Any:
        return (self._compiled or self._dispatcher())(*arguments)

    @property
    def _numba_type_(self) -> Any:
        """What Numba sees when another kernel calls this one."""
        return self._dispatcher()._numba_type_


def kernel(function: F) -> F:
    return cast(F, _Kernel(function))
