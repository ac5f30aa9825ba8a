"""A stack made from arrays."""

from pathlib import Path
from typing import Any

import numpy as np

from rtilab.core.errors import RtilabError
from rtilab.stack.images import MAX_PIXELS, ImageInfo, usual_encoding
from rtilab.stack.light_list import MAX_LIGHTS, LightList, checked
from rtilab.stack.lights import Lights
from rtilab.stack.stack import Stack

NAME = Path("arrays")


def stack_of_arrays(frames: Any, directions: Any) -> Stack:
    try:
        images, vectors = [np.asarray(frame) for frame in frames], np.array(directions, float)
    except (TypeError, ValueError):
        raise RtilabError("`frames` and `directions` must be arrays of numbers") from None
    if not 0 < len(images) <= MAX_LIGHTS:
        raise RtilabError(f"there are {len(images)} frames; 1 to {MAX_LIGHTS} are supported")
    shape, dtype = images[0].shape, images[0].dtype
    if any((image.shape, image.dtype) != (shape, dtype) for image in images):
        raise RtilabError("the frames differ in size or type")
    if len(shape) < 2 or shape[2:] not in ((), (1,), (3,), (4,)) or not 0 < shape[0] * shape[1] <= MAX_PIXELS:
        raise RtilabError(
            f"frames are N × H × W or N × H × W × 3, of up to {MAX_PIXELS // 10**6} MP, "
            f"not {' × '.join(map(str, (len(images), *shape)))}"
        )
    if dtype.kind != "f" and (dtype.kind != "u" or dtype.itemsize > 2):
        raise RtilabError(f"frames are uint8, uint16 or float, not {dtype}, whose white is not known")
    if vectors.shape != (len(images), 3):
        raise RtilabError(
            f"{len(images)} frames need directions of shape ({len(images)}, 3), not {vectors.shape}"
        )
    is_colour = len(shape) == 3 and shape[2] >= 3
    if len(shape) == 3:
        images = [image[..., :3] if is_colour else image[..., 0] for image in images]
    dtype = np.dtype(np.float32) if dtype.kind == "f" else dtype.newbyteorder("=")
    info = ImageInfo(shape[1], shape[0], is_colour, dtype, usual_encoding(None, dtype))
    listed = checked(LightList(Path("directions"), Lights(vectors)))
    arrays = {Path(f"frame {number}"): image for number, image in enumerate(images, 1)}
    return Stack(NAME, tuple(arrays), listed.lights, info, notes=listed.notes, arrays=arrays)
