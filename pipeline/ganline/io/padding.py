"""Fit a whole image into a square."""

import numpy as np

from ganline.io.images import resize_image


def pad_to_square(pixels: np.ndarray, size: int, was_transparent: bool = False) -> np.ndarray:
    """Resize the longer side to `size`, and center the result on a size × size background.

    Args:
        pixels: A uint8 (height, width, channels) image without alpha.
        size: The side of the result.
        was_transparent: Use a white background. Default: the median colour of the image's border.
    """
    height, width = (max(1, round(side * size / max(pixels.shape[:2]))) for side in pixels.shape[:2])
    border = np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])
    square = np.empty((size, size, pixels.shape[2]), np.uint8)
    square[:] = 255 if was_transparent else np.rint(np.median(border, axis=0))
    top, left = (size - height) // 2, (size - width) // 2
    square[top : top + height, left : left + width] = resize_image(pixels, height, width)
    return square
