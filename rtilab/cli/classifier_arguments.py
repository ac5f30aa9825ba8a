"""Arguments that `topo`, `texture` and `mueller` share."""

from pathlib import Path
from typing import Annotated

from typer import Option

ModelOut = Annotated[Path, Option("-o", "--out", metavar="MODEL", help="The model file to write.")]
Results = Annotated[Path | None, Option("-o", "--out", metavar="DIR", help="Also write the results here.")]
