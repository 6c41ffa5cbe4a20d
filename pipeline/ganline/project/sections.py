"""The sections of params.yaml: each one's config, its output directory and its stages."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ganline.config.errors import UserError
from ganline.config.params import PARAMS_PATH, BaseConfig, get_runs, read_params, suggest_name, validate_config
from ganline.data.cropping.config import DatasetConfig
from ganline.data.flattening.config import FlattenConfig
from ganline.data.smoothing.config import EdgesConfig
from ganline.data.sources.config import FetchConfig
from ganline.models.encoder.config import PairsConfig
from ganline.models.registry import ModelSpec, list_model_specs
from ganline.projection.config import ProjectStageConfig


@dataclass(frozen=True)
class Section:
    name: str
    stage: str  # the stage that writes `directory`/NAME
    directory: Path
    config_class: type[BaseConfig] | None = None  # for a section of models, `specs` has the classes
    builder: str = ""  # the function that writes a run's output, as "module:name"; for models, `specs` has it
    specs: tuple[ModelSpec, ...] = ()

    def get_spec(self, name: str, values: Any) -> ModelSpec | None:
        if not (self.specs and self.specs[0].shared_section):
            return next(iter(self.specs), None)
        specs = {spec.kind: spec for spec in self.specs}
        kind = values.get("kind") if isinstance(values, dict) else None
        if not isinstance(kind, str) or kind not in specs:
            raise UserError(f"{self.name}.{name}.kind: {kind!r} is not a kind. {suggest_name(str(kind), list(specs))}")
        return specs[kind]

    def parse_run(self, name: str, values: Any) -> Run:
        spec = self.get_spec(name, values)
        config_class = spec.config_class if spec else self.config_class or BaseConfig
        return Run(self, name, validate_config(config_class, values, f"{self.name}.{name}"), spec)


@dataclass(frozen=True)
class Run:
    """One validated entry of a section."""

    section: Section
    name: str
    config: Any
    spec: ModelSpec | None

    def __str__(self) -> str:
        return f"{self.section.name}.{self.name}"

    @property
    def output(self) -> Path:
        return self.section.directory / self.name

    @property
    def stage(self) -> str:
        return f"{self.section.stage}@{self.name}"


def get_sections() -> Mapping[str, Section]:
    specs = list_model_specs()
    sections = [
        Section("fetch", "fetch", Path("data/raw"), FetchConfig, "ganline.data.sources.sample:fetch"),
        Section("datasets", "crop", Path("data/sets"), DatasetConfig, "ganline.data.cropping.build:build_dataset"),
        Section(
            "edges", "smooth_edges", Path("data/edges"), EdgesConfig, "ganline.data.smoothing.edges:smooth_dataset"
        ),
        Section(
            "flattened",
            "flatten_photos",
            Path("data/flattened"),
            FlattenConfig,
            "ganline.data.flattening.flatten:flatten_dataset",
        ),
        *(
            Section(name, f"train_{name}", Path("models", name), specs=tuple(s for s in specs if s.section == name))
            for name in dict.fromkeys(spec.section for spec in specs)
        ),
        Section("pairs", "sample_pairs", Path("data/pairs"), PairsConfig, "ganline.models.encoder.pairs:sample_pairs"),
        Section(
            "project",
            "project",
            Path("results/projections"),
            ProjectStageConfig,
            "ganline.projection.run:project_targets",
        ),
    ]
    return {section.name: section for section in sections}


def read_run(section: str, name: str) -> Run:
    """One run of the params.yaml in the working directory."""
    sections = get_sections()
    if section not in sections:
        raise UserError(f"{PARAMS_PATH} has no section {section}. {suggest_name(section, list(sections))}")
    runs = get_runs(read_params(), section)
    if name not in runs:
        raise UserError(f"{PARAMS_PATH} has no run {section}.{name}. {suggest_name(name, list(runs))}")
    return sections[section].parse_run(name, runs[name])
