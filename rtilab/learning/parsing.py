"""Third-party parsers each fail in their own way. The user gets one message."""

import errno
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rtilab.core.errors import RtilabError

# SurfaceTopography tries every reader on a file that it does not know, and igor2 logs the file's bytes.
for _library in ("tifffile", "igor2", "SurfaceTopography"):
    logging.getLogger(_library).addHandler(logging.NullHandler())


@contextmanager
def parsing(path: Path, wanted: str) -> Iterator[None]:
    """Blame `path` for a failure in the block. `wanted` is what it should be: "a height map"."""
    if not path.stat().st_size:
        raise RtilabError(f"{path} is empty")
    try:
        yield
    except (RtilabError, MemoryError, PermissionError):
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.errno == errno.ENOMEM:
            raise RtilabError(f"{path} is too large for the memory that this process may use") from None
        raise RtilabError(f"{path} is damaged, cut short or not {wanted} ({error!s:.200})") from None
