"""The two face models. Each is pinned by checksum, so its location never changes a crop."""

import bz2
import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Literal, NamedTuple

from ganline.config.errors import UserError
from ganline.io.downloads import download_file
from ganline.io.files import compute_sha256

Faces = Literal["dlib", "tight", "anime"]


class Model(NamedTuple):
    variable: str  # the environment variable that names a local copy
    url: str
    sha256: str
    unpack: Callable[[bytes], bytes] | None = None
    installed: Path | None = None


MODELS = {
    "dlib": Model(
        "GANLINE_DLIB_LANDMARKS",
        "http://dlib.net/files/shape_predictor_68_face_landmarks.dat.bz2",
        "fbdc2cb80eb9aa7a758672cbfdda32ba6300efe9b6e6c7a299ff7e736b11b92f",
        bz2.decompress,
        Path("/usr/share/dlib/shape_predictor_68_face_landmarks.dat"),  # Debian's libdlib-data
    ),
    "anime": Model(
        "GANLINE_ANIME_CASCADE",
        "https://raw.githubusercontent.com/nagadomi/lbpcascade_animeface/"
        "4433ab1ae1166ea75acfe99eb0f18709dac329a0/lbpcascade_animeface.xml",
        "9376d30ac38db6bda2a68b88b3b76bbd7e6aa33af47f7f5c76bc88ca75f1ce30",
    ),
}


@functools.cache
def _locate_model(model: Model, configured_path: str) -> Path:
    if configured_path:
        path = Path(configured_path).expanduser()
        if not path.is_file() or compute_sha256(path) != model.sha256:
            raise UserError(
                f"{model.variable} names {path}, which is missing or is another file. "
                f"It must be {model.url}{', unpacked' if model.unpack else ''}."
            )
        return path
    if model.installed and model.installed.is_file() and compute_sha256(model.installed) == model.sha256:
        return model.installed
    try:
        return download_file(model.url, model.sha256, model.unpack)
    except UserError as error:
        raise UserError(f"{error}\nOr download it yourself, and set {model.variable} to its path.") from error


def resolve_model_path(faces: Faces) -> Path:
    model = MODELS["dlib" if faces == "tight" else faces]
    return _locate_model(model, os.environ.get(model.variable, ""))
