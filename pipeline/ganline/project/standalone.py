"""Training one model from source files, without a project."""

import json
import logging
import os
import pkgutil
import shutil
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import filelock

from ganline.backend.startup import start_backend
from ganline.config.errors import UserError
from ganline.config.fields import NONE_PATH, Input, find_markers
from ganline.config.params import validate_config
from ganline.config.runtime import RuntimeConfig, resolve_runtime_config
from ganline.data.cropping.config import DatasetConfig
from ganline.io.dataset import Dataset, is_dataset
from ganline.io.files import require_unused_path, write_json
from ganline.models.registry import ModelSpec, get_model_spec
from ganline.nn.pretrained.weights import verify_weights
from ganline.project.checkpoints import adopt_into_loop
from ganline.project.sections import get_sections
from ganline.training.inputs import describe_inputs
from ganline.training.run import RunPaths

logger = logging.getLogger(__name__)
PathLike = str | os.PathLike[str]


def list_source_fields(spec: ModelSpec) -> list[str]:
    """The datasets that the user supplies, in the order of `sources`."""
    markers = find_markers(spec.config_class, Input)
    return [name for name, marker in markers.items() if marker.type == "dataset" and not marker.derived_from]


def _prepare_dataset(
    source: Path, marker: Input, options: Mapping[str, Any], runtime: RuntimeConfig, output: Path
) -> Path:
    if is_dataset(source):
        size = Dataset(source).size
        if options.keys() - {"size"} or int(options.get("size", size)) != size:
            raise UserError(f"{source} is a dataset of size {size}, and is used as it is. Remove {', '.join(options)}.")
        return source
    from ganline.data.cropping.build import build_dataset

    # Nothing is evaluated, so nothing is held out.
    defaults = {"path": source, "size": marker.size, "layout": marker.layout, "holdout": 0}
    build_dataset(validate_config(DatasetConfig, defaults | dict(options)), runtime, output, Path(f"{output}.report"))
    return output


def _prepare_inputs(
    spec: ModelSpec, sources: dict[str, Path], options: Mapping[str, Any], runtime: RuntimeConfig, directory: Path
) -> dict[str, Path]:
    """The same files give the same dataset bytes, so rebuilding them does not prevent a resume."""
    shutil.rmtree(directory, ignore_errors=True)
    paths: dict[str, Path] = {}
    for name, marker in find_markers(spec.config_class, Input).items():
        if name in sources:
            paths[name] = _prepare_dataset(sources[name], marker, options, runtime, directory / name)
        elif marker.derived_from:
            section, field = get_sections()[marker.derived_from[0]], marker.derived_from[1]
            paths[name] = directory / name
            config = section.parse_run(name, {"dataset": paths[field]}).config
            pkgutil.resolve_name(section.builder)(config, runtime, paths[name])
    return paths


def _get_length(spec: ModelSpec, values: dict[str, Any], minutes: float, path: Path, started: float) -> dict[str, Any]:
    """A resumed run keeps the length that its first timing gave, since a second timing would differ."""
    from ganline.training.duration import select_length

    inputs = describe_inputs(validate_config(spec.config_class, values))
    sizes = {name: getattr(info, "size", None) for name, info in inputs.items()}
    request = json.dumps([minutes, sizes, {key: str(value) for key, value in values.items()}], sort_keys=True)
    lengths = json.loads(path.read_bytes()) if path.is_file() else {}
    if request not in lengths:
        lengths[request] = select_length(
            lambda **length: spec.create_trainer(validate_config(spec.config_class, values | length)),
            max(minutes * 60 - (time.monotonic() - started), minutes * 30),
        )
        write_json(path, lengths)
    logger.info("%g minutes allow %g kimg", minutes, lengths[request]["kimg"])
    return lengths[request]


def _validate_request(
    spec: ModelSpec, sources: list[Path], minutes: float | None, settings: dict[str, Any]
) -> dict[str, Any]:
    """The run's settings with placeholders for its datasets, checked before any slow work."""
    fields = list_source_fields(spec)
    if len(sources) != len(fields):
        raise UserError(
            f"`sources` has {len(sources)} paths, and {spec.kind} takes {len(fields)}: {', '.join(fields)}."
        )
    for source in sources:
        if not source.exists():
            raise UserError(f"`sources`: {source} does not exist. Check the path.")
    if minutes is not None and ("kimg" in settings or "kimg" not in spec.config_class.model_fields):
        raise UserError("`minutes` selects `kimg`, so it needs a model with that setting, and `kimg` left out.")
    if minutes is not None and not 0 < minutes < float("inf"):
        raise UserError(f"`minutes` must be above 0, not {minutes}.")
    markers = find_markers(spec.config_class, Input)
    if given := [name for name in settings if name in markers and markers[name].type == "dataset"]:
        raise UserError(f"`{given[0]}` is not a setting here. Name the images in `sources`.")
    values = dict.fromkeys(markers, NONE_PATH) | ({"kind": spec.kind} if spec.shared_section else {}) | settings
    for ref in validate_config(spec.config_class, values).list_pretrained_weights():
        verify_weights(ref.name, ref.path)
    return values


def train_model(
    kind: str,
    sources: PathLike | Sequence[PathLike],
    output_directory: PathLike,
    *,
    size: int | None = None,
    minutes: float | None = None,
    dataset_options: Mapping[str, Any] | None = None,
    checkpoints: PathLike | None = None,
    adopt: bool = False,
    runtime: RuntimeConfig | None = None,
    **settings: Any,
) -> Any:
    """Train a model, and return it loaded. After an interruption, the same call resumes.

    Args:
        kind: The kind of model, such as "stylegan2".
        sources: A directory, an archive or a dataset for each dataset that the kind trains on.
        output_directory: A new directory for the model.
        size: The side of the training images, in pixels.
        minutes: Selects `kimg` from a short timing, so that the call takes about this long.
        dataset_options: Other keys of a `datasets` entry, such as `faces`.
        checkpoints: The directory of the checkpoints and curves. Default: `output_directory` + ".checkpoints".
        adopt: Resume from the latest checkpoint there, although the code or the settings have changed.
        runtime: Default: the running backend, or the configured one.
        **settings: Any setting of that kind's section of params.yaml.
    """
    started, spec, output = time.monotonic(), get_model_spec(kind), Path(output_directory)
    source_paths = [Path(sources)] if isinstance(sources, str | os.PathLike) else list(map(Path, sources))
    require_unused_path(output)
    values = _validate_request(spec, source_paths, minutes, settings)
    directory = Path(checkpoints or f"{output.resolve()}.checkpoints")
    options = dict(dataset_options or {}) | ({} if size is None else {"size": size})
    directory.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(directory / ".lock").acquire(timeout=0)
    except filelock.Timeout:
        raise UserError(f"Another training is using {directory}. Wait for it, or name another output.") from None
    with lock:
        named_sources = dict(zip(list_source_fields(spec), source_paths, strict=True))
        values |= _prepare_inputs(
            spec, named_sources, options, runtime or resolve_runtime_config(), directory / ".datasets"
        )
        config = validate_config(spec.config_class, values)
        config.validate_inputs(describe_inputs(config))
        if runtime:
            start_backend(runtime)
        from ganline.training.loop import TrainingLoop

        if minutes is not None:
            config = validate_config(
                spec.config_class, values | _get_length(spec, values, minutes, directory / "lengths.json", started)
            )
        loop = TrainingLoop(
            kind, spec.create_trainer(config), RunPaths(output, directory, directory, "this command with --adopt")
        )
        if adopt:
            adopt_into_loop(loop)
        loop.train_model()
    return pkgutil.resolve_name(spec.model)(output)
