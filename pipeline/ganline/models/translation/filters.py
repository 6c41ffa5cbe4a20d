"""Post-processing of stylized images: restoring their size, and suppressing flicker."""

import itertools

import cv2
import numpy as np

from ganline.io.images import resize_image

EDGE_SIGMA = 0.65  # in pixels of the stylized image
WARP_GAIN = 2.6  # higher values make diagonal edges jagged
EDGE_CONTRAST = 3.0  # in levels per pixel; weaker gradients are shading, and stay smooth
BLOCK_SIZE = 1024  # of the enlarged image; it bounds the memory of the coordinate maps
STATIC_LEVELS, MOVING_LEVELS = 2.0, 5.0  # the local mean difference from the earlier frames
MIN_FRAME_WEIGHT = 0.15


def _compute_gradient(image: np.ndarray) -> list[np.ndarray]:
    return [cv2.Sobel(image, cv2.CV_32F, dx, 1 - dx, scale=1 / 8) for dx in (1, 0)]


def _sample_image(image: np.ndarray, coordinates: np.ndarray, interpolation: int) -> np.ndarray:
    x, y = cv2.split(coordinates)
    return cv2.remap(image, x, y, interpolation, borderMode=cv2.BORDER_REPLICATE)


def restore_size(image: np.ndarray, height: int, width: int) -> np.ndarray:
    """Resize a stylized image. An enlargement samples away from each edge's centre, which keeps it sharp."""
    factor = height / image.shape[0]
    if factor <= 1:
        return resize_image(image, height, width)
    smooth = cv2.GaussianBlur(image.astype(np.float32), (0, 0), EDGE_SIGMA)
    magnitude = np.sqrt(sum(np.square(part).mean(axis=2) for part in _compute_gradient(smooth)))
    gain = WARP_GAIN * (1 - 1 / factor) / (cv2.dilate(magnitude, np.ones((3, 3))) + EDGE_CONTRAST)
    offsets = np.dstack([-gain * part for part in _compute_gradient(magnitude)])
    result, (step_y, step_x) = (np.empty((height, width, 3), np.uint8), np.divide(image.shape[:2], (height, width)))
    for top, left in itertools.product(range(0, height, BLOCK_SIZE), range(0, width, BLOCK_SIZE)):
        block = result[top : top + BLOCK_SIZE, left : left + BLOCK_SIZE]
        x = (left + 0.5 + np.arange(block.shape[1], dtype=np.float32)) * float(step_x) - 0.5
        y = (top + 0.5 + np.arange(block.shape[0], dtype=np.float32)) * float(step_y) - 0.5
        grid = cv2.merge(np.meshgrid(x, y))
        block[...] = _sample_image(image, grid + _sample_image(offsets, grid, cv2.INTER_LINEAR), cv2.INTER_CUBIC)
    return result


class TemporalFilter:
    """A moving average of the stylized frames, applied only where the input is static.

    The inputs are averaged with the same weights, and motion is measured against that average. Slow changes
    therefore accumulate until they count as motion, which bounds the lag.
    """

    def __init__(self) -> None:
        self.mean_input = self.mean_output = np.zeros(0, np.float32)

    def filter_frame(self, frame: np.ndarray, stylized: np.ndarray) -> np.ndarray:
        if self.mean_input.shape != frame.shape:
            self.mean_input, self.mean_output = frame.astype(np.float32), stylized.astype(np.float32)
            return stylized
        change = frame - self.mean_input
        # The first blur averages out sensor noise; the dilation covers the strokes around a moving edge.
        motion = cv2.blur(np.abs(cv2.blur(change, (2, 2))).max(axis=2), (5, 5))
        motion = cv2.dilate(motion, np.ones((5, 5)))
        weight = ((motion - STATIC_LEVELS) / (MOVING_LEVELS - STATIC_LEVELS)).clip(MIN_FRAME_WEIGHT, 1)[..., None]
        self.mean_input += weight * change
        self.mean_output += weight * (stylized - self.mean_output)
        return np.rint(self.mean_output).astype(np.uint8)
