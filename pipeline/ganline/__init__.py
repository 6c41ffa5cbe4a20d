"""Train GANs, and use them. See docs/python.md.

Each name is imported on first use, so that `import ganline` loads no framework and selects no backend.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ganline.api.backend import set_backend
    from ganline.api.loading import list_models, load_dataset, load_model
    from ganline.api.media import read_image, stylize_files, write_video
    from ganline.api.metrics import compute_metrics
    from ganline.api.projection import project_images, tune_generator
    from ganline.api.runs import export_checkpoint, list_runs
    from ganline.config.errors import UserError
    from ganline.models.cartoongan.inference import CartoonGAN
    from ganline.models.stargan.inference import StarGAN
    from ganline.models.stylegan2.inference import StyleGAN2
    from ganline.project.standalone import train_model

    __version__: str

_MODULES = {
    "CartoonGAN": "models.cartoongan.inference",
    "StarGAN": "models.stargan.inference",
    "StyleGAN2": "models.stylegan2.inference",
    "UserError": "config.errors",
    "compute_metrics": "api.metrics",
    "export_checkpoint": "api.runs",
    "list_models": "api.loading",
    "list_runs": "api.runs",
    "load_dataset": "api.loading",
    "load_model": "api.loading",
    "project_images": "api.projection",
    "read_image": "api.media",
    "set_backend": "api.backend",
    "stylize_files": "api.media",
    "train_model": "project.standalone",
    "tune_generator": "api.projection",
    "write_video": "api.media",
}
__all__ = [
    "CartoonGAN",
    "StarGAN",
    "StyleGAN2",
    "UserError",
    "compute_metrics",
    "export_checkpoint",
    "list_models",
    "list_runs",
    "load_dataset",
    "load_model",
    "project_images",
    "read_image",
    "set_backend",
    "stylize_files",
    "train_model",
    "tune_generator",
    "write_video",
]

if not TYPE_CHECKING:  # otherwise a type checker would accept any attribute

    def __getattr__(name: str) -> object:
        if name == "__version__":
            return importlib.import_module("importlib.metadata").version(__name__)
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
