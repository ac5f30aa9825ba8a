"""Reflectance Transformation Imaging: capture stacks and find which material is where."""

from importlib import import_module
from typing import TYPE_CHECKING

from rtilab.core.errors import RtilabError
from rtilab.core.progress import reporting
from rtilab.core.version import VERSION

if TYPE_CHECKING:
    from rtilab.acquire.capture import Capture as Capture
    from rtilab.acquire.capture import capture as capture
    from rtilab.acquire.plan import Plan as Plan
    from rtilab.acquire.plan import load_plan as load_plan
    from rtilab.acquire.rig import Rig as Rig
    from rtilab.acquire.rig import load_rig as load_rig
    from rtilab.segment.api import segment_stack as segment_stack
    from rtilab.stack.opening import open_stack as open_stack
    from rtilab.stack.verify import verify as verify

__version__ = VERSION

# Loaded on first use, so that `import rtilab` and `rtilab --help` stay quick.
_HOMES = {
    "Capture": "acquire.capture",
    "capture": "acquire.capture",
    "Plan": "acquire.plan",
    "load_plan": "acquire.plan",
    "Rig": "acquire.rig",
    "load_rig": "acquire.rig",
    "segment_stack": "segment.api",
    "open_stack": "stack.opening",
    "verify": "stack.verify",
}
__all__ = ["RtilabError", "reporting"]
__all__ += list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'rtilab' has no attribute {name!r}")
    return getattr(import_module(f"rtilab.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
