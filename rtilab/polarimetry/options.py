"""The choices of `train` and `evaluate`."""

import re
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from rtilab.core.documents import Document, Number
from rtilab.polarimetry.instrument import Wavelengths
from rtilab.polarimetry.model import Elements, Method


def _split(value: Any) -> Any:
    return re.findall(r"[^\s,;]+", value.lower().replace("nm", "")) if isinstance(value, str) else value


class Options(Document):
    method: Method = "network"
    elements: Elements = "full"
    wavelengths: Annotated[Wavelengths, BeforeValidator(_split)] | None = None
    phase_angle: Number | None = Field(None, ge=0, le=180)
    seed: int = Field(0, ge=0)
