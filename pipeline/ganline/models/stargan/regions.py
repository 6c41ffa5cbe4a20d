"""Where a dataset's classes differ: the region that the diffusion editor repaints, and the one that it may change."""

import numpy as np

EDITED_THRESHOLD = 0.25  # of the largest difference between classes
MARGIN = 1 / 12  # around each region, as a fraction of the image's side


def _blur_planes(planes: np.ndarray, sigma: float) -> np.ndarray:
    positions = np.arange(planes.shape[-1])
    matrix = np.exp(-np.square((positions[:, None] - positions) / sigma) / 2)
    matrix /= matrix.sum(1, keepdims=True)
    return matrix @ planes @ matrix.T


def _compute_distances(region: np.ndarray) -> np.ndarray:
    """Each pixel's distance from `region`, as a fraction of the side."""
    squares = np.square(np.arange(len(region))[:, None] - np.arange(len(region)))
    along_rows = np.stack([np.where(row, squares, np.inf).min(1) for row in region])
    return np.sqrt(np.stack([(along_rows + offsets[:, None]).min(0) for offsets in squares])) / len(region)


def compute_regions(class_pixels: list[np.ndarray], repaint_threshold: float) -> tuple[np.ndarray, np.ndarray]:
    """Return two (size, size, 1) masks in 0..1: the repainted region, and the opacity of any change.

    Only the detail of the class means is compared, so that a difference in brightness or hair colour does not count.
    """
    size = class_pixels[0].shape[1]
    means = np.stack([pixels.mean((0, 3)) for pixels in class_pixels])
    radius = np.hypot(*np.meshgrid(*[np.linspace(-1, 1, size)] * 2))
    difference = np.sqrt(_blur_planes((means - _blur_planes(means, size / 16)).var(0), size / 24)) * (radius < 0.85)
    repainted, edited = (
        _compute_distances(difference >= threshold * difference.max()) / MARGIN
        for threshold in (repaint_threshold, EDITED_THRESHOLD)
    )
    window = ((1 - radius) * 10).clip(0, 1)  # nothing changes outside the inscribed circle
    masks = np.stack([(1.4 - repainted).clip(0, 0.8) / 0.8, (2 - edited).clip(0, 1) * window]).astype(np.float32)
    return masks[0, ..., None], masks[1, ..., None]
