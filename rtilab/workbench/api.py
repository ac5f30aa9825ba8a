"""Open a stack in the workbench."""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rtilab.acquire.signals import terminating_cleanly
from rtilab.core.files import PathLike
from rtilab.stack.opening import open_stack
from rtilab.stack.stack import Stack
from rtilab.workbench.stored import StoredAnalysis, usual_results

if TYPE_CHECKING:
    from rtilab.workbench.workbench import Workbench


@contextmanager
def serving(
    stack: PathLike | Stack,
    out: PathLike | None = None,
    *,
    port: int = 0,
    compare: PathLike | Stack | None = None,
    **reading: Any,
) -> Iterator["Workbench"]:
    """The workbench of a stack, for as long as the block lasts."""
    from rtilab.workbench.workbench import Workbench

    stack, other = open_stack(stack, **reading), None if compare is None else open_stack(compare)
    stored = StoredAnalysis(stack, Path(out or usual_results(stack, Path())), is_keeping=True)
    with ExitStack() as closing:
        closing.callback(stored.close)
        workbench = Workbench(stored.editor, lambda: stored.out, port=port, other=other)
        closing.callback(workbench.close)
        (starting := threading.Thread(target=stored.start)).start()
        closing.callback(starting.join)
        yield workbench


def view_stack(
    stack: PathLike | Stack,
    out: PathLike | None = None,
    *,
    browser: bool = True,
    on_address: Callable[[str], object] = print,
    **options: Any,
) -> None:
    """Serve the workbench until Ctrl-C. Choices and results go into `out`.

    That is by default a capture's results, or else NAME-results here. Options: `port`, by default a free one;
    `compare`, another visit to the object; and those of `open_stack`.
    """
    with terminating_cleanly(), serving(stack, out, **options) as workbench:
        on_address(workbench.server.address)
        if browser:
            workbench.open_browser()
        workbench.server.wait()
