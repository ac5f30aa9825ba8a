"""Find a profile by path or by bundled name."""

from importlib.resources import files
from pathlib import Path

from rtilab.core.errors import RtilabError, unknown
from rtilab.core.files import PathLike


def bundled(kind: str) -> dict[str, Path]:
    """The bundled profiles of one kind (`rig`, `plan` or `protocol`), by name."""
    folder = Path(str(files("rtilab_profiles"))) / f"{kind}s"
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def find_profile(kind: str, name: PathLike, beside: Path = Path()) -> Path:
    """A file, looked for relative to `beside`, wins over a bundled name."""
    path = beside / Path(name).expanduser()
    if path.is_file():
        return path
    if found := bundled(kind).get(str(name).lower()):
        return found
    if path.suffix or len(Path(name).parts) > 1:
        raise RtilabError(f"the {kind} file {path} does not exist")
    raise RtilabError(unknown(kind, str(name), bundled(kind)))
