"""The outlines of the default generator. They are traced from the photo, which has detail that flat colours lack."""

import numpy as np

from ganline.backend.interface import Tensor, ops
from ganline.nn.functional import convert_to_grey, convolve, pad_images

LINE_RADIUS, BLUR_RADIUS = 5, 4
OUTLINE_RADIUS = LINE_RADIUS + 2 * BLUR_RADIUS  # the receptive field
ORIENTATION_COUNT = 8
LINE_WIDTH_SIGMA, LINE_LENGTH_SIGMA = 0.6, 2.2
THRESHOLD, RAMP = 0.006, 0.012  # the response at which a line starts, and over which it saturates
TEXTURE_SIGMA, TEXTURE_WEIGHT = 1.5, 2.5
BRIGHTNESS_SIGMA, BRIGHTNESS_RESTORED = 2.5, 0.6


def _make_line_kernel() -> np.ndarray:
    """For each orientation, a Gaussian that is long along the line, differentiated twice across it."""
    y, x = np.mgrid[-LINE_RADIUS : LINE_RADIUS + 1, -LINE_RADIUS : LINE_RADIUS + 1][..., None]
    rotated = (x + 1j * y) * np.exp(-1j * np.pi * np.arange(ORIENTATION_COUNT) / ORIENTATION_COUNT)
    across, along = np.square(rotated.real / LINE_WIDTH_SIGMA), np.square(rotated.imag / LINE_LENGTH_SIGMA)
    gaussian = np.exp(-(across + along) / 2)
    gaussian /= gaussian.sum((0, 1))
    return ((across - (across * gaussian).sum((0, 1))) * gaussian)[:, :, None].astype(np.float32)


def _blur_map(x: Tensor, sigma: float) -> Tensor:
    taps = np.exp(-np.square(np.arange(-BLUR_RADIUS, BLUR_RADIUS + 1, dtype=np.float32) / sigma) / 2)
    kernel = (taps / taps.sum()).reshape(-1, 1, 1, 1)
    x = convolve(pad_images(x, BLUR_RADIUS, BLUR_RADIUS, "reflect"), kernel, padded=False)
    return convolve(x, kernel.swapaxes(0, 1), padded=False)


def add_outlines(colours: Tensor, photos: Tensor, strength: float) -> Tensor:
    """Darken `colours` along the valleys of the photos' √luma, by at most the fraction `strength`."""
    if not strength:
        return colours
    lightness = ops.sqrt(ops.relu(convert_to_grey(photos) * 0.5 + 0.5) + 0.05)
    responses = convolve(pad_images(lightness, LINE_RADIUS, LINE_RADIUS, "reflect"), _make_line_kernel(), padded=False)
    # A line has no response at a right angle to it. Pores, gravel and noise respond at every orientation.
    texture = _blur_map(ops.min(ops.abs(responses), axis=3, keepdims=True), TEXTURE_SIGMA)
    response = ops.max(responses, axis=3, keepdims=True) - TEXTURE_WEIGHT * texture
    # With the ReLU inside the tanh, which is equivalent, JAX 0.12 compiles this to wrong values on a CPU.
    transmission = 1 - strength * ops.relu(ops.tanh((response - THRESHOLD) / RAMP))
    # Otherwise regions with many lines would turn dark.
    gain = ops.power(_blur_map(transmission, BRIGHTNESS_SIGMA) + 1e-6, -BRIGHTNESS_RESTORED)
    return (colours + 1) * (transmission * gain) - 1
