"""What is known about each input before any work: from the run that will write it, or from the disk."""

import dataclasses
import functools
import itertools
import logging
from pathlib import Path
from typing import Any

from ganline.config.errors import UserError
from ganline.config.fields import Input, find_markers
from ganline.config.inputs import DatasetInfo, Inputs, ModelInfo, SplitCounts
from ganline.config.params import suggest_name
from ganline.config.runtime import RuntimeConfig
from ganline.data.cropping.config import DatasetConfig
from ganline.data.cropping.expressions import list_expression_classes
from ganline.io.dataset import is_dataset
from ganline.io.files import create_temp_directory
from ganline.io.model_store import CARD
from ganline.project.lock_file import LockFile
from ganline.project.sections import Run
from ganline.training.inputs import describe_dataset, describe_model

# Splits depend on the images' content, so they are counted by cropping. A larger source has enough held-out
# images under any usual `holdout`, and its trainer checks that before the first step.
MAX_COUNTED_FILES = 500
MAX_COUNTED_BYTES = 20_000_000


class UpstreamError(Exception):
    """An input comes from a run whose own error is reported."""


class CycleError(UserError):
    """A run depends on its own output."""


@functools.cache
def _count_source_images(config: DatasetConfig, directory: Path) -> SplitCounts | None:
    """`directory` is the working directory, which the cache must distinguish."""
    paths = config.path.rglob("*", recurse_symlinks=False) if config.path.is_dir() else [config.path]
    sizes = [path.stat().st_size for path in itertools.islice(filter(Path.is_file, paths), MAX_COUNTED_FILES + 1)]
    if not sizes or len(sizes) > MAX_COUNTED_FILES or sum(sizes) > MAX_COUNTED_BYTES or config.faces:
        return None
    from ganline.data.cropping.build import build_dataset

    logging.disable()
    try:
        with create_temp_directory() as temp_directory:
            output = Path(temp_directory, "dataset")
            build_dataset(config, RuntimeConfig(), output, Path(temp_directory, "report"))
            return describe_dataset(output).count_images()
    finally:
        logging.disable(logging.NOTSET)


class Graph:
    def __init__(self, params: dict[str, Any]) -> None:
        self.params, self.lock = params, LockFile()
        self.writers: dict[Path, Run | None] = {}  # by output; None if the run's config is invalid
        self._visiting: list[Path] = []

    def find_writer(self, path: Path) -> Run | None:
        """The run that writes `path`, or None if it is the user's own."""
        for parent in (path, *path.parents):
            if parent in self.writers:
                if self.writers[parent] is None:
                    raise UpstreamError
                return self.writers[parent]
        return None

    def is_missing(self, path: Path) -> bool:
        return self.find_writer(path) is None and not path.exists()

    def _require_own_path(self, path: Path, missing_message: str | None) -> None:
        siblings = [str(output) for output in self.writers if output.parent == path.parent]
        hint = suggest_name(str(path), siblings) if siblings else "Check the path."
        if not path.exists():
            raise UserError(missing_message or f"{path} does not exist, and no run makes it. {hint}")
        if former := self.lock.find_writer(path):
            raise UserError(
                f"{path} is the old output of {former[0]}, a run that was renamed or removed, so it would never "
                f"be updated. {hint} To keep using it as it is, move it out of {former[1].parent}."
            )

    def _describe_cropped(self, run: Run) -> DatasetInfo:
        config = run.config
        is_built = is_dataset(run.output) and self.lock.has_same_params(run.stage, self.params)
        stored = describe_dataset(run.output) if is_built else None

        def count_images() -> SplitCounts | None:
            # Stored counts are not used: the user may have added images since, to fix this very error.
            source = self.find_writer(config.path)
            is_current = source is None or self.lock.has_same_params(source.stage, self.params)
            return _count_source_images(config, Path.cwd()) if is_current and config.path.exists() else None

        classes = list(config.classes or []) if config.classes or config.layout in ("images", "film") else None
        image_source = stored.image_source if stored else str(run.output)
        return DatasetInfo(
            run.output,
            config.size,
            config.channels,
            list_expression_classes(config) or classes,
            image_source,
            count_images,
        )

    def _describe_output(self, run: Run, path: Path) -> DatasetInfo | ModelInfo | None:
        if run.spec and path in (run.output, run.output / "best"):
            inputs = self.describe_inputs(run)
            run.config.validate_inputs(inputs)
            identity = describe_model(path).identity if (path / CARD).is_file() else str(path)
            generators = (info.generator for info in inputs.values() if isinstance(info, DatasetInfo))
            architecture = run.config.get_architecture(inputs)
            return ModelInfo(path, run.spec.kind, architecture, identity, next(generators, None))
        if path != run.output:
            return None
        if isinstance(run.config, DatasetConfig):
            return self._describe_cropped(run)
        if run.section.name == "pairs":
            inputs = self.describe_inputs(run)
            run.config.validate_inputs(inputs)
            return run.config.describe_output(path, inputs)
        if "dataset" in find_markers(type(run.config), Input):  # a filtered copy of that dataset
            return dataclasses.replace(self.describe_inputs(run)["dataset"], path=path)
        return None

    def _describe_path(self, path: Path, missing_message: str | None) -> DatasetInfo | ModelInfo | None:
        if (writer := self.find_writer(path)) is None:
            self._require_own_path(path, missing_message)
            if is_dataset(path):
                return describe_dataset(path)
            return describe_model(path) if (path / CARD).is_file() else None
        if writer.output in self._visiting:
            raise CycleError(f"{path} depends on itself. Name the output of another run.")
        self._visiting.append(writer.output)
        try:
            return self._describe_output(writer, path)
        except CycleError:
            raise
        except UserError as error:
            raise UpstreamError from error
        finally:
            self._visiting.pop()

    def describe_inputs(self, run: Run, skipped: frozenset[Path] = frozenset()) -> Inputs:
        """The datasets and models that `run` names, except those in `skipped`."""
        inputs: dict[str, DatasetInfo | ModelInfo] = {}
        missing_message = run.config.format_missing_path_error() if isinstance(run.config, DatasetConfig) else None
        for name, marker in find_markers(type(run.config), Input).items():
            if (path := getattr(run.config, name)) is None or path in skipped:
                continue
            info = self._describe_path(path, missing_message)
            if marker.type == "dataset" and not isinstance(info, DatasetInfo):
                raise UserError(f"{path} is not a dataset. Add it under `datasets`, and name data/sets/NAME here.")
            if marker.type == "model" and not isinstance(info, ModelInfo):
                raise UserError(f"{path} is not a model directory. Name one, such as models/KIND/NAME.")
            if info:
                inputs[name] = info
        return inputs
