"""Every kind of model. Nothing outside a model's package branches on its kind: it asks this registry."""

import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from ganline.config.errors import UserError
from ganline.config.params import suggest_name
from ganline.io.model_store import open_model
from ganline.models.benchmark_cases import CASES, BenchmarkCase
from ganline.models.cartoongan.config import CartoonGANConfig
from ganline.models.cyclegan.config import CycleGANConfig
from ganline.models.discogan.config import DiscoGANConfig
from ganline.models.encoder.config import EncoderConfig
from ganline.models.stargan.config import StarGANConfig
from ganline.models.style_transfer.config import StyleTransferConfig
from ganline.models.stylegan2.config import StyleGAN2Config
from ganline.training.config import ModelConfig

Capability = Literal["generate", "project", "stylize", "express", "export"]


@dataclass(frozen=True)
class ModelSpec:
    """Classes and functions are named as "module:attribute", so that reading a spec imports no framework."""

    kind: str
    title: str
    config_class: type[ModelConfig]
    trainer: str  # takes the config, and returns a Trainer
    model: str  # a class that takes a model directory
    evaluator: str | None  # (model directory, its config, the `evaluate` section) -> Evaluation
    capabilities: tuple[Capability, ...] = ()
    shared_section: str | None = None  # a section of params.yaml whose runs each name their `kind`
    benchmarks: Mapping[str, BenchmarkCase] = field(default_factory=dict)  # by name

    @property
    def section(self) -> str:
        return self.shared_section or self.kind

    def create_trainer(self, config: ModelConfig) -> Any:
        return pkgutil.resolve_name(self.trainer)(config)


_SPECS: dict[str, ModelSpec] = {}


def register_model(spec: ModelSpec) -> None:
    _SPECS[spec.kind] = spec


def list_model_specs(capability: Capability | None = None) -> list[ModelSpec]:
    return [spec for spec in _SPECS.values() if capability is None or capability in spec.capabilities]


def list_benchmarks() -> dict[str, tuple[ModelSpec, BenchmarkCase]]:
    return {name: (spec, case) for spec in _SPECS.values() for name, case in spec.benchmarks.items()}


def get_model_spec(kind: str) -> ModelSpec:
    if kind not in _SPECS:
        raise UserError(f"There is no kind of model named {kind!r}. {suggest_name(str(kind), list(_SPECS))}")
    return _SPECS[kind]


def read_model_spec(directory: Path, capability: Capability | None = None) -> ModelSpec:
    """The spec of a stored model. One without `capability` is refused, before any framework is imported."""
    return get_model_spec(open_model(directory, *(spec.kind for spec in list_model_specs(capability))).card["kind"])


def _make_spec(
    kind: str, title: str, config_class: type[ModelConfig], *capabilities: Capability, shared_section: str | None = None
) -> ModelSpec:
    """For a package under `ganline.models` whose classes are named after `title`."""
    package = f"ganline.models.{kind}"
    evaluator = f"{package}.evaluation:evaluate_model" if capabilities else None
    classes = f"{package}.trainer:{title}Trainer", f"{package}.inference:{title}"
    return ModelSpec(kind, title, config_class, *classes, evaluator, capabilities, shared_section, CASES.get(kind, {}))


register_model(_make_spec("stylegan2", "StyleGAN2", StyleGAN2Config, "generate", "project", "export"))
register_model(_make_spec("cartoongan", "CartoonGAN", CartoonGANConfig, "stylize", "export"))
register_model(
    replace(
        _make_spec("stargan", "StarGAN", StarGANConfig, "express", "export"),
        trainer="ganline.models.stargan.trainer:create_trainer",
    )
)
register_model(_make_spec("encoder", "Encoder", EncoderConfig))
register_model(_make_spec("cyclegan", "CycleGAN", CycleGANConfig, "stylize", "export", shared_section="baselines"))
register_model(_make_spec("discogan", "DiscoGAN", DiscoGANConfig, "stylize", "export", shared_section="baselines"))
register_model(
    _make_spec("style_transfer", "StyleTransfer", StyleTransferConfig, "stylize", shared_section="baselines")
)
