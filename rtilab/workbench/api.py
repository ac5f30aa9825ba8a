"""Open a stack in the workbench."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field

from rtilab.acquire.signals import terminating_cleanly
from rtilab.core.analysis import Flag
from rtilab.core.documents import validated
from rtilab.core.files import PathLike
from rtilab.segment.options import Words
from rtilab.stack.opening import open_stack
from rtilab.stack.options import StackOptions
from rtilab.stack.stack import Stack
from rtilab.workbench.stored import StoredAnalysis, usual_results

if TYPE_CHECKING:
    from rtilab.workbench.workbench import Workbench

HEAD_START_S = 0.7


class ViewOptions(StackOptions):
    port: Annotated[int, Flag("N", "Listen on this port, not on any free one.")] = Field(0, ge=0, lt=2**16)
    no_browser: Annotated[bool, Flag("", "Only print the address.")] = False
    keep: Annotated[
        Words, Flag("A,B,...", "Count the backdrop, spheres or chart as part of the object.")
    ] = ()
    compare: Annotated[Path | None, Flag("STACK", "A later visit, whose changes can then be shown.")] = None


@contextmanager
def serving(stack: PathLike | Stack, out: PathLike | None = None, **options: Any) -> Iterator["Workbench"]:
    """The workbench of a stack, for as long as the block lasts."""
    given = validated(ViewOptions, options)
    stack, other = open_stack(stack, **given.reading()), None
    if given.compare:
        from rtilab.condition.compare import open_other_visit

        other = open_other_visit(given.compare, given)
    stored = StoredAnalysis(
        stack, Path(out or usual_results(stack, Path())), is_keeping=True, keep=given.keep
    )
    with ExitStack() as closing:
        closing.callback(stored.close)
        background, frames = closing.enter_context(ThreadPoolExecutor(1)), stored.editor.frames
        background.submit(frames.decode, frames.usual)
        from rtilab.workbench.workbench import Workbench

        workbench = Workbench(stored.editor, lambda: stored.out, port=given.port, other=other)
        closing.callback(workbench.close)
        # Loading the analysis's libraries would hold up the first picture.
        background.submit(workbench.pages.has_shown.wait, HEAD_START_S)
        background.submit(stored.start)
        yield workbench


def view_stack(stack: PathLike | Stack, out: PathLike | None = None, **options: Any) -> None:
    """Print the workbench's address, and serve it until Ctrl-C.

    Parameters
    ----------
    stack : path or Stack
        A capture folder, a folder of images or a light list.
    out : path, optional
        The folder for choices and results: by default a capture's results, or else NAME-results here.
    port : int, optional
        By default any free one.
    no_browser : bool, default False
    compare : path, optional
        A later visit to the object.
    **options
        `keep` as for `segment_stack`, and those of `open_stack`.
    """
    with terminating_cleanly(), serving(stack, out, **options) as workbench:
        print(workbench.server.address, flush=True)
        if not options.get("no_browser"):
            workbench.open_browser()
        workbench.server.wait()
