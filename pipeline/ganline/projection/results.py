"""The files and metrics of a projection, computed per image so that they do not depend on the batch."""

import math
import tempfile
from pathlib import Path

import numpy as np

from ganline.backend.interface import Tensor, compile_function, resolve_precision
from ganline.io.image_grid import make_image_grid
from ganline.io.images import encode_png
from ganline.io.outputs import MASK_SUFFIX, encode_npy
from ganline.nn.functional import normalize_images, quantize_images
from ganline.nn.pretrained.vgg import LPIPS_LAST_LAYER, VGG, compute_lpips
from ganline.nn.pretrained.weights import Weights
from ganline.nn.similarity import compute_ms_ssim
from ganline.projection.projector import ProjectionResult, Projector
from ganline.projection.targets import Target

VIDEO_FPS = 25


def compute_psnr(first: np.ndarray, second: np.ndarray) -> float:
    """Return the PSNR of two uint8 images in decibels, at most 100."""
    return 10 * math.log10(255**2 / max(np.square(first.astype(float) - second).mean(), 255**2 / 1e10))


class ResultRenderer:
    def __init__(self, projector: Projector) -> None:
        self.gan, self.config = projector.gan, projector.config
        generator = self.gan.generator
        self._synthesize = compile_function(lambda w, noise: quantize_images(generator(w, noise=noise)), [generator])
        self.vgg = None
        if self.config.lpips_weight:  # metrics are float32, whatever the precision of the optimisation
            is_float32 = resolve_precision(self.config.precision) == "float32"
            self.vgg = (
                projector.image_loss.vgg if is_float32 else VGG(Weights("vgg16", self.config.weights), LPIPS_LAST_LAYER)
            )
        self._compare = compile_function(self._compare_images, [] if self.vgg is None else [self.vgg])

    def _compare_images(self, pixels: Tensor) -> dict[str, Tensor]:
        """Compare each image after the first with the first."""
        images = normalize_images(pixels)
        metrics = {"ms_ssim": compute_ms_ssim(images[1:], images[:1] + 0 * images[1:])}
        if self.vgg is not None:
            metrics["lpips"] = compute_lpips(self.vgg, images, 1)
        return metrics

    def render_images(self, target: Target, result: ProjectionResult) -> np.ndarray:
        """Return the target, the image of the initial latent, and the reconstruction."""
        initial_image = self._synthesize(result.trajectory[:1], [])
        reconstruction = self._synthesize(result.latent[None], [maps[None] for maps in result.noise])
        return np.concatenate([target.pixels[None], initial_image, reconstruction])

    def compute_metrics(self, images: np.ndarray) -> dict[str, float]:
        """Compute the metrics of the output of `render_images`, ignoring any mask."""
        psnr = [compute_psnr(image, images[0]) for image in images[1:]]
        pairs = {"psnr": psnr} | self._compare(images)
        return {
            name + suffix: float(np.asarray(pair)[index])
            for name, pair in sorted(pairs.items())
            for index, suffix in ((1, ""), (0, "_of_guess"))
        }

    def _encode_video(self, target: Target, result: ProjectionResult) -> bytes:
        from ganline.io.video_writer import write_animation  # FFmpeg is not installed on every GPU host

        with tempfile.TemporaryDirectory() as temp_directory:
            frames = (make_image_grid([[target.pixels, image]]) for image in self.gan.draw(result.trajectory))
            write_animation(path := Path(temp_directory, "video.mp4"), frames, VIDEO_FPS)
            return path.read_bytes()

    def encode_files(self, target: Target, result: ProjectionResult, image: np.ndarray) -> dict[str, bytes]:
        """Return the content of each output file, by suffix."""
        files = {".png": encode_png(image), ".npy": encode_npy(result.latent)}
        if result.noise:
            files[".noise.npy"] = encode_npy(np.concatenate([maps.ravel() for maps in result.noise]))
        if target.mask is not None:
            files[f"{MASK_SUFFIX}.png"] = encode_png(target.mask)
        if self.config.video:
            files[".mp4"] = self._encode_video(target, result)
        return files
