"""Reading latent files."""

import zipfile
import zlib
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from ganline.config.errors import UserError

LATENT_KEYS = ("w", "dlatents")  # of NVIDIA's PyTorch and TensorFlow projectors


def read_latent_array(path: Path) -> np.ndarray:
    """The array of a .npy file. Of a .npz file: the one with a key in `LATENT_KEYS`, or else the only one."""
    if not path.is_file():
        raise UserError(f"{path} is not a file. Name a .npy or .npz file of latents.")
    try:
        with path.open("rb") as file:
            stored = np.load(file)
            if isinstance(stored, np.ndarray):
                return stored
            keys = [key for key in LATENT_KEYS if key in stored.files][:1] or stored.files
            if len(keys) == 1:
                return np.asarray(stored[keys[0]])
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise UserError(f"{path} is not a readable .npy or .npz file of numbers.") from error
    raise UserError(f"{path} has the arrays {keys}. Save the latents alone, or under the key `w`.")


def list_latent_files(paths: Iterable[Path]) -> list[Path]:
    """Replace each directory with its latent files, such as those that `ganline project` writes."""
    files: list[Path] = []
    for path in paths:
        candidates = sorted(path.glob("[!.]*.np[yz]", case_sensitive=False)) if path.is_dir() else [path]
        if not (matches := [file for file in candidates if not file.name.endswith(".noise.npy")]):
            raise UserError(f"{path} has no .npy or .npz file of latents. Name the output of `ganline project`.")
        files += matches
    return files
