"""From light to a camera's file."""

from io import BytesIO

import imagecodecs
import numpy as np
import tifffile
from PIL import Image

from rtilab.acquire.devices import CameraFile
from rtilab.core.arrays import Array
from rtilab.core.threads import row_bands
from rtilab.stack.encoding import to_display

# An 8-bit difference times a weight of this many bits fits in int16.
BLEND_BITS = 6


class Sensor:
    """Writes sRGB JPEG or linear 16-bit TIFF."""

    def __init__(self, width: int, height: int, file: str, noise: float, seed: int) -> None:
        self._size, self._is_jpeg = (width, height), file == "jpeg"
        self._white = 255 if self._is_jpeg else 65535
        self._rng = np.random.default_rng(seed)
        # Fresh noise for 60 MP would take seconds a shot, so each band takes a random stretch of one pool.
        self._bands = row_bands(height, width)
        pool = self._rng.standard_normal(8 * 3 * width * self._bands[0].stop, np.float32)
        self._noise = (noise * self._white * pool).round().astype(np.int16 if self._is_jpeg else np.int32)

    def record(self, radiance: Array) -> CameraFile:
        """`radiance` is linear RGB with white at 1, at any size."""
        image = to_display(radiance) if self._is_jpeg else (radiance.clip(0, 1) * 65535).astype(np.uint16)
        wide = self._widened(image).astype(self._noise.dtype)
        image = np.empty((self._size[1], *wide.shape[1:]), image.dtype)
        for rows in self._bands:
            band = self._stretched(wide, rows)
            start = self._rng.integers(len(self._noise) - band.size)
            band += self._noise[start : start + band.size].reshape(band.shape)
            image[rows] = band.clip(0, self._white, out=band)
        if self._is_jpeg:
            return CameraFile(".jpg", bytes(imagecodecs.jpeg8_encode(image, level=95, subsampling="422")))
        tifffile.imwrite(file := BytesIO(), image, photometric="rgb")
        return CameraFile(".tif", file.getvalue())

    def _widened(self, image: Array) -> Array:
        def resize(part: Array) -> Array:
            size = self._size[0], len(part)
            return np.asarray(Image.fromarray(part).resize(size, Image.Resampling.BILINEAR))

        if image.shape[1] == self._size[0]:
            return image
        return resize(image) if self._is_jpeg else np.dstack([resize(image[..., c].copy()) for c in range(3)])

    def _stretched(self, wide: Array, rows: slice) -> Array:
        """These rows at full height. Blending a band in the cache is several times faster than resizing."""
        if len(wide) == self._size[1]:
            return wide[rows]
        places = (np.arange(rows.start, rows.stop) + 0.5) * len(wide) / self._size[1] - 0.5
        above, weights = np.divmod((places.clip(0) * 2**BLEND_BITS).round().astype(int), 2**BLEND_BITS)
        upper, band = wide[above], wide[np.minimum(above + 1, len(wide) - 1)]
        band -= upper
        band *= weights.astype(band.dtype)[:, None, None]
        band += 2 ** (BLEND_BITS - 1)
        band >>= BLEND_BITS
        band += upper
        return np.asarray(band)
