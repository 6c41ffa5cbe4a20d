"""Creating a self-contained project."""

import json
import subprocess
from pathlib import Path

from ganline.config.errors import UserError
from ganline.config.params import validate_config
from ganline.io.files import create_directory_atomically, write_json
from ganline.models.stylegan2.config import StyleGAN2Config
from ganline.project.sections import get_sections
from ganline.project.template import MANIFEST_PATH, hash_content, read_template_files

IMAGES_PARAMS = """\
# docs/tutorial.md explains this file, and docs/settings.md has every setting.
datasets:
  images: {{path: {path}, size: {size}}}

stylegan2:
  # kimg is thousands of images to train on. Raising it later continues the run.
  images: {{dataset: data/sets/images, init_from: data/none, kimg: 40}}

evaluate: {{network: inception-torchvision, samples: 200}}

# Sections without runs.
"""


def _render_images_params(images: Path, size: int) -> str:
    if not images.exists():
        raise UserError(f"--images: {images} does not exist. Check the path.")
    if "${" in str(images.resolve()):
        raise UserError(f"--images: DVC would take the ${{ in {images.resolve()} for a variable. Rename it.")
    validate_config(StyleGAN2Config, {"dataset": images, "init_from": "data/none"}).resolve(size)
    text = IMAGES_PARAMS.format(path=json.dumps(str(images.resolve()), ensure_ascii=False), size=size)
    return text + "".join(f"{name}: {{}}\n" for name in get_sections() if f"\n{name}:" not in text)


def create_project(directory: Path, preset: str = "sample", images: Path | None = None, size: int = 64) -> None:
    """Create a git and DVC repository with its own copy of the code.

    Args:
        directory: A new or empty directory.
        preset: The file of `presets/` that becomes params.yaml.
        images: In place of a preset: a directory or archive, for one dataset and one StyleGAN2 run.
        size: The side of that dataset's images.
    """
    files = read_template_files()
    params = _render_images_params(images, size).encode() if images else files[f"presets/{preset}.yaml"]
    with create_directory_atomically(directory) as project:
        for name, content in (files | {"params.yaml": params}).items():
            (project / name).parent.mkdir(parents=True, exist_ok=True)
            (project / name).write_bytes(content)
        write_json(project / MANIFEST_PATH, {name: hash_content(content) for name, content in files.items()})
        subprocess.run(["git", "init", "--quiet"], cwd=project, check=True)
