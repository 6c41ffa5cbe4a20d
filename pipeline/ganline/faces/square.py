"""A rotated square of a photo, and resampling between the two."""

from typing import NamedTuple

import cv2
import numpy as np

from ganline.io.images import resize_image


class FaceSquare(NamedTuple):
    """Positions are x + iy, in pixels of the photo."""

    center: complex
    right: complex  # from the center to the middle of the square's right side

    @property
    def side(self) -> int:
        return max(round(2 * abs(self.right)), 1)

    def get_matrix(self, size: int) -> np.ndarray:
        """The affine map from the pixels of a size × size crop to the photo's."""
        step = 2 * self.right / size
        origin = self.center - step * (size - 1) / 2 * (1 + 1j)
        return np.array([[step.real, -step.imag, origin.real], [step.imag, step.real, origin.imag]])

    def crop_image(self, pixels: np.ndarray, size: int) -> np.ndarray:
        side = max(self.side, size)  # rotate before downscaling, to avoid aliasing
        flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
        square = cv2.warpAffine(pixels, self.get_matrix(side), (side, side), None, flags, cv2.BORDER_REFLECT_101)
        return resize_image(np.atleast_3d(square), size, size)

    def to_crop_square(self, other: FaceSquare, size: int) -> FaceSquare:
        """`other`, in pixels of this square's size × size crop."""
        scale = size / 2 / self.right
        return FaceSquare((other.center - self.center) * scale + (size - 1) / 2 * (1 + 1j), other.right * scale)

    def get_region(self, shape: tuple[int, ...], radius: float) -> tuple[tuple[slice, slice], np.ndarray]:
        """The part of an image of `shape` within `radius` half-sides of the center, and its pixels' positions."""
        extent = radius * abs(self.right)
        rows, columns = (
            slice(max(int(middle - extent), 0), min(int(middle + extent) + 2, length))
            for middle, length in ((self.center.imag, shape[0]), (self.center.real, shape[1]))
        )
        y, x = (np.arange(axis.start, axis.stop, dtype=np.float32) for axis in (rows, columns))
        return (rows, columns), x + 1j * y[:, None]
