"""`ganline train`. It is an app with one subcommand for each kind in the registry."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from cyclopts import App, Parameter

from ganline.cli.config_flags import make_config_flags
from ganline.cli.options import NO_FLAGS, Integer, RuntimeFlags
from ganline.config.fields import Input, find_markers
from ganline.config.runtime import resolve_runtime_config
from ganline.data.cropping.config import DatasetConfig
from ganline.models.registry import ModelSpec, list_model_specs
from ganline.project.standalone import list_source_fields, train_model

DatasetFlags: Any = make_config_flags(DatasetConfig, "layout", "channels", "classes", "include", "faces", "crops")


def _make_command(spec: ModelSpec) -> Callable[..., None]:
    markers, fields = find_markers(spec.config_class, Input), list_source_fields(spec)
    datasets = [name for name, marker in markers.items() if marker.type == "dataset"]
    setting_flags = make_config_flags(spec.config_class, exclude=[*datasets, "kind"], optional=markers)
    source_help = f"A directory, archive or dataset for each of: {', '.join(fields)}."
    size_help = f"The side of the training images. [default: {markers[fields[0]].size}]"

    def train(
        sources: Annotated[list[Path], Parameter(name="SOURCE", help=source_help)],
        /,
        *,
        output_directory: Annotated[Path, Parameter(name="--out", metavar="MODEL", help="A new directory.")],
        size: Annotated[Integer | None, Parameter(help=size_help)] = None,
        minutes: Annotated[float | None, Parameter(help="Select --kimg so that training takes this long.")] = None,
        checkpoints: Annotated[Path | None, Parameter(help="Their directory. [default: MODEL.checkpoints]")] = None,
        adopt: Annotated[bool, Parameter(negative=(), help="Resume although the code or settings changed.")] = False,
        dataset_options: DatasetFlags = NO_FLAGS,
        settings: setting_flags = NO_FLAGS,  # type: ignore[valid-type]
        runtime: RuntimeFlags = NO_FLAGS,
    ) -> None:
        train_model(
            spec.kind,
            sources,
            output_directory,
            size=size,
            minutes=minutes,
            dataset_options=dataset_options,
            checkpoints=checkpoints,
            adopt=adopt,
            runtime=resolve_runtime_config(**runtime),
            **settings,
        )
        print(f"Wrote {output_directory}")

    return train


def _create_app() -> App:
    app = App(name="train", help="Train a model from image files, without a project. Run it again to resume.")
    for spec in list_model_specs():
        app.command(_make_command(spec), name=spec.kind, help=f"Train {spec.title}.")
    return app


run_command = _create_app()
