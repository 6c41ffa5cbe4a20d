"""Composing the shots of the sample video from backgrounds, props and figures."""

import colorsys
import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

WIDTH, HEIGHT, LETTERBOX_HEIGHT = 448, 288, 24
SHOT_COUNT, SHOT_FRAMES, PROPS_PER_SHOT = 64, 5, 3
STAGE_SIZE = (WIDTH + SHOT_FRAMES, HEIGHT)  # a shot pans by one pixel per frame
SUPERSAMPLING = 3


def _crop_scene(scene: Image.Image, rng: np.random.Generator) -> Image.Image:
    height = scene.height * rng.uniform(0.45, 1)
    width = height * STAGE_SIZE[0] / HEIGHT
    left, top = rng.uniform(0, scene.width - width), rng.uniform(0, scene.height - height)
    return scene.resize(STAGE_SIZE, box=(left, top, left + width, top + height))


def _render_landscape(rng: np.random.Generator) -> Image.Image:
    """A sky and three outlined ridges, in flat colours."""

    def sample_colour(hue: float, saturation: float, value: float) -> tuple[int, ...]:
        return tuple(round(255 * x) for x in colorsys.hsv_to_rgb(hue + rng.uniform(-0.1, 0.1), saturation, value))

    width, height = (SUPERSAMPLING * side for side in STAGE_SIZE)
    image = Image.new("RGB", (width, height), sample_colour(0.56, rng.uniform(0.1, 0.5), rng.uniform(0.6, 1)))
    for level in (0.35, 0.55, 0.75):
        heights = height * (level + np.cumsum(rng.normal(0, 0.06 * (1 - level), 25)))
        ridge = list(zip(np.linspace(0, width, len(heights)), heights, strict=True))
        canvas = ImageDraw.Draw(image)
        canvas.polygon([*ridge, (width, height), (0, height)], sample_colour(0.2, level - 0.1, rng.uniform(0.35, 0.85)))
        canvas.line(ridge, (40, 35, 35), 4, "curve")
    return image.reduce(SUPERSAMPLING)


def _resize_to_height(image: Image.Image, height: float) -> Image.Image:
    return image.resize((round(image.width * height / image.height), round(height)))


def render_frames(asset_directory: Path) -> Iterator[Image.Image]:
    """Yield the letterboxed frames of every shot. Every fourth has a painted background."""
    scenes, props, figures = (
        itertools.cycle([Image.open(path).convert(mode) for path in sorted(asset_directory.glob(f"{kind}-*"))])
        for kind, mode in (("scene", "RGB"), ("prop", "RGBA"), ("figure", "RGBA"))
    )
    rng = np.random.default_rng(0)
    for shot in range(SHOT_COUNT):
        stage = _render_landscape(rng) if shot % 4 else _crop_scene(next(scenes), rng)
        for slot in rng.permutation(PROPS_PER_SHOT):
            prop = next(props)
            prop = _resize_to_height(prop, HEIGHT * rng.uniform(0.4, 0.8) * min(prop.height / prop.width, 1) ** 0.5)
            left = WIDTH * (slot + rng.uniform(0.3, 0.7)) / PROPS_PER_SHOT - prop.width / 2
            stage.paste(prop, (round(left), round((HEIGHT - prop.height) * rng.uniform(0.3, 1))), prop)
        if shot % 3 == 0:
            figure = _resize_to_height(next(figures), HEIGHT * rng.uniform(1, 2.2))
            stage.paste(figure, (round(rng.uniform(0, WIDTH - figure.width)), 4), figure)
        for offset in range(SHOT_FRAMES):
            frame = Image.new("RGB", (WIDTH, HEIGHT + 2 * LETTERBOX_HEIGHT))
            frame.paste(stage, (-offset, LETTERBOX_HEIGHT))
            yield frame
