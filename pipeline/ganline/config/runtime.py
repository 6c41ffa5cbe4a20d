"""Where work runs. No stage lists these settings as params, so changing them invalidates nothing."""

import os
from pathlib import Path
from typing import Literal

from pydantic import Field, PositiveInt

from ganline.config.errors import UserError
from ganline.config.params import PARAMS_PATH, BaseConfig, read_params, validate_config

Backend = Literal["tensorflow", "jax"]
Device = Literal["auto", "cpu", "gpu", "gpus", "tpu"]


class BeamConfig(BaseConfig):
    runner: str = Field("local", description="`local` for processes on this machine, or a Beam runner.")
    options: dict[str, str | int | float | bool] = Field({}, description="The runner's pipeline options.")


class RuntimeConfig(BaseConfig):
    backend: Backend = Field("tensorflow", description="The framework under Keras.")
    device: Device = Field(
        "auto", description="`auto` is one GPU if there is one, else the CPU. `gpus` is all of them."
    )
    workers: PositiveInt | Literal["auto"] = Field(
        "auto", description="Number of processes that prepare data; `auto` is one per core."
    )
    beam: BeamConfig = Field(BeamConfig(), description="Where cropping and smoothing run.")
    checkpoints: Path = Field(Path(".checkpoints"), description="Directory of the training checkpoints.")

    @property
    def worker_count(self) -> int:
        return (os.process_cpu_count() or 1) if self.workers == "auto" else self.workers


def get_project_root() -> Path:
    """Experiments run in a temporary copy of the project; DVC_ROOT still names the original."""
    return Path(os.environ.get("DVC_ROOT", "."))


def _apply_local_params(runtime: RuntimeConfig) -> RuntimeConfig:
    local_path = get_project_root() / "params.local.yaml"
    if local_path.exists():
        sections = read_params(local_path)
        if others := sorted(map(str, sections.keys() - {"runtime"})):
            raise UserError(f"{local_path.name} may set only `runtime`. Move {', '.join(others)} to {PARAMS_PATH}.")
        local = validate_config(RuntimeConfig, sections.get("runtime", {}), f"{local_path.name}: runtime")
        runtime = runtime.model_copy(update={key: getattr(local, key) for key in local.model_fields_set})
    return runtime.model_copy(update={"checkpoints": get_project_root() / runtime.checkpoints.expanduser()})


def read_runtime_config() -> RuntimeConfig:
    """For a stage: the `runtime` section of params.yaml, overridden by this machine's params.local.yaml."""
    return _apply_local_params(validate_config(RuntimeConfig, read_params().get("runtime", {}), "runtime"))


def resolve_runtime_config(**overrides: object) -> RuntimeConfig:
    """For a command or a program, inside a project or not.

    From the lowest priority up: params.yaml, params.local.yaml, KERAS_BACKEND, then the `overrides` that are
    not None.
    """
    is_project = PARAMS_PATH.is_file() and Path("stages/check.py").is_file()
    values = dict(read_runtime_config() if is_project else _apply_local_params(RuntimeConfig()))
    if (backend := os.environ.get("KERAS_BACKEND")) in ("tensorflow", "jax"):
        values["backend"] = backend
    given = {key: value for key, value in overrides.items() if value is not None}
    return validate_config(RuntimeConfig, values | given)
