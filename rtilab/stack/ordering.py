"""Which of a folder's images are frames, and in what order they were shot, where no list names them."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from rtilab.core.errors import RtilabError
from rtilab.core.ownership import is_own_file, results_in
from rtilab.stack.images import inspect_image

_COUNTER = re.compile(r"(?<!\d)\d{4}(?!\d)")
_WRAPS_AT = 10_000


def shooting_order(names: Sequence[str]) -> list[int]:
    """Indices of the names by their numbers' values. A camera's counter runs on from 9999 to 0001."""
    from natsort import index_natsorted, ns

    order = index_natsorted(names, alg=ns.IGNORECASE)
    counters = [_COUNTER.findall(names[index])[-1:] for index in order]
    if len({_COUNTER.sub("#", name) for name in names}) == 1 and all(counters):
        numbers = [int(found[0]) for found in counters]
        for place in range(1, len(order)):
            # Only a gap of most of the counter's range, as frames that were deleted leave gaps too.
            if numbers[place] - numbers[place - 1] > 0.8 * _WRAPS_AT:
                return [*order[place:], *order[:place]]
    return list(order)


def natural_order(paths: Sequence[Path]) -> list[Path]:
    return [paths[index] for index in shooting_order([path.name for path in paths])]


def name_pattern(name: str) -> str:
    return re.sub(r"\d+", "#", name.casefold())


def own_results(folder: Path) -> set[Path]:
    return {folder / name for files in results_in(folder).values() for name in files}


def frames_among(images: Sequence[Path]) -> list[Path]:
    """In shooting order, without thumbnails, masks and rtilab's own pictures."""
    if not images:
        return []
    ours = own_results(images[0].parent)
    images = [path for path in images if path not in ours and not is_own_file(path, "picture")]
    for usual, count in Counter(name_pattern(path.name) for path in images).most_common(1):
        if count >= 0.8 * len(images):
            # A frame that is damaged or of another size must be refused, and not passed over.
            others = [path for path in images if name_pattern(path.name) != usual]
            model = next(path for path in images if path not in others)
            strays = [
                path
                for path in others
                if _kind(path) != _kind(model) or name_pattern(path.stem) == path.stem.casefold()
            ]
            return natural_order([path for path in images if path not in strays])
    areas = {path: area(path) for path in images}
    counts = Counter(areas.values())
    largest = max((each for each, count in counts.items() if 2 * count >= max(counts.values())), default=0)
    return natural_order([path for path in images if not 0 < areas[path] < largest / 2])


def _kind(path: Path) -> tuple[str, int]:
    return path.suffix.casefold(), area(path)


def area(path: Path) -> int:
    """In pixels; 0 if the file cannot be read."""
    with suppress(RtilabError):
        info = inspect_image(path)
        return info.width * info.height
    return 0
