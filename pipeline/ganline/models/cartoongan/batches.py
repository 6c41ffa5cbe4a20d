"""CartoonGAN's batches: photos with their targets, and cartoons with their smoothed copies."""

import numpy as np

from ganline.io.images import resize_image
from ganline.models.cartoongan.config import CROP_MARGIN, CartoonGANConfig
from ganline.training.batches import crop_randomly, flip_randomly, sample_batch_indices

LUMA = np.array([0.299, 0.587, 0.114], np.float32)
TONE_QUANTILES = [0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98]  # few, so that the curve is smooth
MAX_TONE_SHIFT = 24  # levels
MAX_TONE_IMAGES = 1000
LINE_WIDTH = 5
DARK_LINE_LEVELS, BRIGHT_DETAIL_LEVELS = 30, 20


def _filter_extremum(grey: np.ndarray, extremum: np.ufunc) -> np.ndarray:
    """The maximum or minimum of each `LINE_WIDTH`² window of (n, height, width) images, without padding."""
    for _ in range(2):
        length = grey.shape[1] - LINE_WIDTH + 1
        grey = extremum.reduce([grey[:, start : start + length] for start in range(LINE_WIDTH)]).swapaxes(1, 2)
    return grey


def measure_outlines(pixels: np.ndarray) -> np.ndarray:
    """For each image, the fraction of pixels in thin dark lines, less the fraction in bright texture."""
    grey = pixels @ LUMA
    inner = grey[:, LINE_WIDTH - 1 : 1 - LINE_WIDTH, LINE_WIDTH - 1 : 1 - LINE_WIDTH]
    closed = _filter_extremum(_filter_extremum(grey, np.maximum), np.minimum)
    opened = _filter_extremum(_filter_extremum(grey, np.minimum), np.maximum)
    return (closed - inner > DARK_LINE_LEVELS).mean((1, 2)) - (inner - opened > BRIGHT_DETAIL_LEVELS).mean((1, 2))


def compute_tone_shifts(photos: np.ndarray, cartoons: np.ndarray) -> np.ndarray:
    """For each of the 256 luma levels, the shift that gives the photos the cartoons' luma histogram."""

    def compute_quantiles(pixels: np.ndarray) -> np.ndarray:
        sample = pixels[:: len(pixels) // MAX_TONE_IMAGES + 1, ::4, ::4]
        return np.quantile(np.broadcast_to(sample, (*sample.shape[:3], 3)) @ LUMA, TONE_QUANTILES)

    source, target = compute_quantiles(photos), compute_quantiles(cartoons)
    return np.interp(np.arange(256), source, (target - source).clip(-MAX_TONE_SHIFT, MAX_TONE_SHIFT))


def adjust_colours(pixels: np.ndarray, tone_shifts: np.ndarray, saturation: float) -> np.ndarray:
    """Shift each pixel's luma by its entry of `tone_shifts`, and scale its chroma. Hue does not change."""
    if saturation == 1 and not tone_shifts.any():
        return pixels
    luma = (pixels @ LUMA)[..., None]
    shifted = luma + np.interp(luma, np.arange(256), tone_shifts)
    return np.rint(shifted + (pixels - luma) * saturation).clip(0, 255).astype(np.uint8)


class BatchSampler:
    """Paired datasets get the same indices, crops and flips, so that only their filter distinguishes them."""

    def __init__(self, config: CartoonGANConfig, pixels: dict[str, np.ndarray], crop_size: int) -> None:
        self.config, self.pixels, self.crop_size = config, pixels, crop_size
        self.tone_shifts = config.tone_transfer * compute_tone_shifts(pixels["photos"], pixels["cartoons"])

    def _sample_crops(self, role: str, step: int, count: int, size: int, stream: int) -> np.ndarray:
        images, seed = self.pixels[role], self.config.seed
        selected = images[sample_batch_indices(step, count, len(images), seed, stream)]
        crops = flip_randomly(crop_randomly(selected, size, step, seed, stream), step, seed)
        return np.broadcast_to(crops, (*crops.shape[:3], 3))

    def _sample_photos(self, role: str, step: int) -> np.ndarray:
        config = self.config
        size = self.crop_size + 2 * CROP_MARGIN * bool(config.crop_size)
        crops = np.array(self._sample_crops(role, step, config.batch, size, stream=1))
        for crop in crops[: round(config.zoom_fraction * config.batch)]:
            crop[:] = resize_image(crop[: size // 2, : size // 2], size, size)
        return crops

    def sample_batch(self, step: int) -> dict[str, np.ndarray]:
        config, count = self.config, self.config.batch * self.config.crop_candidates
        batch = {"photos": self._sample_photos("photos", step)}
        targets = self._sample_photos("flattened", step) if "flattened" in self.pixels else batch["photos"]
        batch["targets"] = adjust_colours(targets, self.tone_shifts, config.saturation)
        cartoons, smoothed = (
            self._sample_crops(role, step, count, self.crop_size, stream=0) for role in ("cartoons", "smoothed")
        )
        if config.crop_candidates > 1:
            selected = np.argsort(-measure_outlines(cartoons), kind="stable")[: config.batch]
            cartoons, smoothed = cartoons[selected], smoothed[selected]
        return batch | {"cartoons": cartoons, "smoothed": smoothed}
