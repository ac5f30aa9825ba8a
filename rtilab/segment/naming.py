"""Give classes their names. Classes with the same name become one."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rtilab.core.errors import RtilabError
from rtilab.segment.methods import Labelling

UNKNOWN = "unknown"


def name_classes(labelling: Labelling, given: Sequence[str]) -> tuple[Labelling, list[str]]:
    """Also returns the name of each class as it was before merging."""
    count, model = labelling.count - labelling.has_unknown, labelling.model
    if len(given) > count:
        raise RtilabError(f"{len(given)} names were given for {count} classes")
    defaults = model.names if model and model.names else [f"class {n + 1}" for n in range(count)]
    before = [
        (given[index].strip() if index < len(given) else "") or defaults[index] for index in range(count)
    ]
    spellings: dict[str, str] = {}
    before = [spellings.setdefault(name.casefold(), name) for name in before]
    names = tuple(spellings.values())
    new_classes = np.array([*map(names.index, before), len(names)])
    labels = labelling.labels
    if len(names) < count:
        labels = np.append(0, new_classes + 1).astype(np.uint8)[labels]
    model = model.renamed(names, new_classes) if model else None
    names += (UNKNOWN,) * labelling.has_unknown
    return replace(labelling, labels=labels, count=len(names), model=model, names=names), before
