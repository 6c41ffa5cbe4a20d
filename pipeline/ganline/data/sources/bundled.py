"""The sample's photos, and a short video rendered from its cartoon art. See data/sample/CREDITS.md."""

from pathlib import Path

import av
import numpy as np

from ganline.config.errors import UserError
from ganline.data.credits import CREDITS_NAME, WILDCARD, read_credits, write_credits
from ganline.data.sources.pack import ARCHIVE_STEM, pack_files
from ganline.data.sources.sample_shots import HEIGHT, LETTERBOX_HEIGHT, WIDTH, render_frames

ASSET_ROOT = Path("data/sample")
FRAME_RATE = 12


def _get_asset_directory(name: str) -> Path:
    if not (ASSET_ROOT / name / CREDITS_NAME).is_file():
        raise UserError(f"{ASSET_ROOT / name} is missing. Restore it with `git checkout {ASSET_ROOT}`.")
    return ASSET_ROOT / name


def copy_photos(directory: Path) -> None:
    photos = _get_asset_directory("photos")
    credits = read_credits(photos / CREDITS_NAME, CREDITS_NAME)
    pack_files(directory, ((name, photos / name) for name in credits))
    write_credits(directory, {f"{ARCHIVE_STEM}/{name}": credit for name, credit in credits.items()})


def render_video(directory: Path) -> None:
    assets = _get_asset_directory("cartoon")
    # Lossless and bit-exact, so that every machine writes the same file.
    with av.open(str(directory / "film.mkv"), "w", container_options={"fflags": "+bitexact"}) as container:
        stream = container.add_stream("ffv1", rate=FRAME_RATE, options={"threads": "1", "flags": "+bitexact"})
        codec = stream.codec_context
        codec.width, codec.height, codec.pix_fmt = WIDTH, HEIGHT + 2 * LETTERBOX_HEIGHT, "bgr0"
        for frame in render_frames(assets):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.asarray(frame), "rgb24")))
        container.mux(stream.encode())
    write_credits(directory, {WILDCARD: read_credits(assets / CREDITS_NAME, CREDITS_NAME)[WILDCARD]})
