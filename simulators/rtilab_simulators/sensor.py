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
        image = self._enlarged(image)
        for rows in self._bands:
            band = image[rows].reshape(-1)
            start = self._rng.integers(len(self._noise) - band.size)
            band[:] = (self._noise[start : start + band.size] + band).clip(0, self._white)
        if self._is_jpeg:
            return CameraFile(".jpg", bytes(imagecodecs.jpeg8_encode(image, level=95, subsampling="422")))
        tifffile.imwrite(file := BytesIO(), image, photometric="rgb")
        return CameraFile(".tif", file.getvalue())

    def _enlarged(self, image: Array) -> Array:
        def resize(part: Array) -> Array:
            return np.array(Image.fromarray(part).resize(self._size, Image.Resampling.BILINEAR))

        if image.shape[1::-1] == self._size:
            return image
        return resize(image) if self._is_jpeg else np.dstack([resize(image[..., c].copy()) for c in range(3)])
