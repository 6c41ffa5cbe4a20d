"""Parameters that several commands take."""

import pkgutil
from pathlib import Path
from types import MappingProxyType
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from ganline.backend.startup import start_backend
from ganline.cli.config_flags import make_config_flags
from ganline.config.runtime import RuntimeConfig, resolve_runtime_config
from ganline.models.registry import Capability, read_model_spec

NO_FLAGS: Any = MappingProxyType({})  # the default of a parameter from `make_config_flags`

# cyclopts's own conversion rounds 1.5 to 2.
Integer = Annotated[int, Parameter(converter=lambda _, tokens: int(tokens[-1].value))]
ModelDirectory = Annotated[Path, Parameter(name="MODEL", help="A model directory.")]
OutputDirectoryFlag = Annotated[
    Path, Parameter(name="--out", metavar="DIR", help="The output directory. Nothing in it is overwritten.")
]
ImagePaths = Annotated[list[Path], Parameter(name="IMAGES", help="Image files, directories, archives or datasets.")]
FacesFlag = Annotated[
    Literal["auto", "none", "dlib", "tight", "anime"],
    Parameter(help="The face detector that crops the images. `auto` is the one of the training dataset."),
]
RuntimeFlags: Any = make_config_flags(RuntimeConfig, "backend", "device")


def start_backend_for_model(directory: Path, capability: Capability, runtime: dict[str, str]) -> Any:
    """Return the model's class. A model without `capability` is refused before the framework's slow import."""
    spec = read_model_spec(directory, capability)
    start_backend(resolve_runtime_config(**runtime), is_standalone=True)
    return pkgutil.resolve_name(spec.model)
