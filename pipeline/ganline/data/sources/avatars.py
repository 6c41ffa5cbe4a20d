"""The sample's faces and expressions, rendered from two CC0 DiceBear styles."""

import functools
import itertools
import json
import re
from collections.abc import Iterable
from contextlib import closing
from importlib.resources import files
from pathlib import Path
from typing import Any

import resvg_py
from dicebear import Avatar, Style
from tqdm import tqdm

from ganline.config.runtime import RuntimeConfig, resolve_runtime_config
from ganline.data.credits import WILDCARD, Credit, write_credits
from ganline.data.parallel import map_in_order
from ganline.data.sources.pack import ARCHIVE_STEM, pack_files
from ganline.io.dataset import hash_to_fraction
from ganline.io.files import create_temp_directory

SIDE = 128
BACKGROUNDS = ["b6e3f4", "c0aede", "d1f4d9", "ffd5dc", "fff3b0", "8ecae6", "f1f1f1", "a7c957"]
SKINS = ["ffe0c7", "ffdbb4", "f2c6a0", "edb98a", "d99c6c", "c68552", "ae6d3f"]
HAIR = ["1c1a1a", "4a312c", "724133", "a55728", "e6b93f", "c93305", "e86aa6", "3b6fd4", "7a4bb5", "2a9d8f"]
EXPRESSIONS = {"neutral": "smile", "happy": "smileLOL", "angry": "veryAngry", "surprised": "hectic"}
FACE_VIEWPORT = (130, 70, 760)  # left, top and side on the style's canvas
EXPRESSION_VIEWPORT = (235, 215, 360)
MAX_SHIFT = 6  # maximum random shift of the viewport, so that no two images are identical
BATCH_SIZE = 50
type AvatarSettings = tuple[int, dict[str, Any]]  # the person, and the style's options


@functools.cache
def _load_style(name: str) -> tuple[Style, Credit]:
    definition = json.loads(files("dicebear_styles").joinpath(f"{name}.json").read_bytes())
    meta = definition["meta"]
    return Style(definition), Credit(meta["source"]["url"], meta["creator"]["name"], meta["license"]["name"])


def _render_avatar(style_name: str, viewport: tuple[int, int, int], person: int, options: dict[str, Any]) -> bytes:
    left, top = (viewport[axis] + MAX_SHIFT * (2 * hash_to_fraction(f"{person} {axis}") - 1) for axis in (0, 1))
    options = {"seed": str(person), "backgroundColor": BACKGROUNDS, "skinColor": SKINS} | options
    svg = Avatar(_load_style(style_name)[0], options).to_string()
    framed = re.sub(r'viewBox="[^"]*"', f'viewBox="{left:.1f} {top:.1f} {viewport[2]} {viewport[2]}"', svg, count=1)
    return bytes(resvg_py.svg_to_bytes(framed, width=SIDE, height=SIDE, skip_system_fonts=True))


def _render_batch(style_name: str, viewport: tuple[int, int, int], avatars: Iterable[AvatarSettings]) -> list[bytes]:
    return [_render_avatar(style_name, viewport, *avatar) for avatar in avatars]


def _pack_avatars(
    directory: Path, style_name: str, viewport: tuple[int, int, int], avatars: dict[str, AvatarSettings]
) -> None:
    """Render `avatars`, by file name, on this machine's workers."""
    batches = list(itertools.batched(avatars.values(), BATCH_SIZE, strict=False))
    render = functools.partial(_render_batch, style_name, viewport)
    runtime = RuntimeConfig(workers=resolve_runtime_config().workers)
    with (
        create_temp_directory() as temp_directory,
        closing(map_in_order(render, batches, runtime, temp_directory)) as results,
    ):
        images = tqdm(itertools.chain.from_iterable(results), "render", len(avatars), unit=" faces", disable=None)
        pack_files(directory, zip(avatars, images, strict=True))


def render_faces(directory: Path, count: int) -> None:
    _pack_avatars(directory, "lorelei", FACE_VIEWPORT, {f"{n:05d}.png": (n, {"hairColor": HAIR}) for n in range(count)})
    write_credits(directory, {WILDCARD: _load_style("lorelei")[1]})


def render_expressions(directory: Path, count: int) -> None:
    """Render `count` people with every expression, without accessories that would occlude it."""
    no_accessories = {f"{part}Probability": 0 for part in ("mask", "accessories", "facialHair")}
    avatars = {
        f"{label}/{person:05d}.png": (person, {"expressionVariant": [variant], **no_accessories})
        for person in range(count)
        for label, variant in EXPRESSIONS.items()
    }
    _pack_avatars(directory, "open-peeps", EXPRESSION_VIEWPORT, avatars)
    people = {f"{ARCHIVE_STEM}/{name}": Credit(subject=f"person {person}") for name, (person, _) in avatars.items()}
    write_credits(directory, {WILDCARD: _load_style("open-peeps")[1]} | people)
