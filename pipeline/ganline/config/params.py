"""Reading params.yaml and validating its parts."""

import difflib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML, YAMLError

from ganline.config.errors import UserError

PARAMS_PATH = Path("params.yaml")
RUN_NAME = re.compile(r"[a-z][a-z0-9_-]*")  # DVC ignores or fails on other stage names


class BaseConfig(BaseModel):
    """The base of every config: immutable, and unknown keys are errors."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


def read_params(path: Path = PARAMS_PATH) -> dict[str, Any]:
    """Parse a settings file as DVC does: YAML 1.2, in which `1e-4` is a number and `no` is a word."""
    if not path.is_file():
        raise UserError(f"{path} is not in {Path.cwd()}. Run this from the project directory.")
    try:
        params = YAML(typ="safe", pure=True).load(path)
    except YAMLError as error:
        raise UserError(f"{path} is not valid YAML: {error}") from error
    if not isinstance(params, dict | None):
        raise UserError(f"{path} must map section names to their settings.")
    return params or {}


def suggest_name(word: str, names: list[str]) -> str:
    """The remedy for an unknown name."""
    close = difflib.get_close_matches(word.lower(), names, n=1)
    return f"Did you mean {close[0]}?" if close else f"Choose from: {', '.join(names)}."


def _list_keys(annotation: Any) -> Iterator[str]:
    """Every key of a settings model, nested ones included."""
    if isinstance(annotation, type) and issubclass(annotation, BaseConfig):
        for name, field in annotation.model_fields.items():
            yield name
            yield from _list_keys(field.annotation)
    for argument in get_args(annotation):
        yield from _list_keys(argument)


def _explain_error(detail: ErrorDetails, keys: list[str]) -> str:
    match detail["type"]:
        case "extra_forbidden":
            return f"unknown key. {suggest_name(str(detail['loc'][-1]), keys)}"
        case "missing":
            return "this key is required. Add it."
        case "value_error":
            return f"{detail['msg'].removeprefix('Value error, ')}."
        case "model_type":
            return f"must be a mapping of settings, not {detail['input']!r}."
    return f"{detail['msg'].replace('Input should', 'must')}, not {detail['input']!r}."


def validate_config[S: BaseConfig](model: type[S], values: Any, prefix: str = "") -> S:
    """Build settings, or raise one error that lists every error under its full key."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        keys, lines = sorted(set(_list_keys(model))), dict[str, str]()
        for detail in error.errors():
            # A union such as `int | "auto"` fails once for each choice, under the choice's type name.
            is_unknown = detail["type"] == "extra_forbidden"
            parts = [str(part) for part in detail["loc"] if is_unknown or part in keys]
            key = ".".join([prefix, *parts] if prefix else parts)
            lines.setdefault(key, f"{key}: " * bool(key) + _explain_error(detail, keys))
        raise UserError("\n".join(lines.values())) from None


def get_runs(params: dict[str, Any], section: str) -> dict[str, Any]:
    """A section's runs by name, not yet validated."""
    runs = params.get(section)
    if not isinstance(runs, dict):
        raise UserError(f"{section}: must map run names to settings. Write `{section}: {{}}` for no runs.")
    for name in runs:
        if not (isinstance(name, str) and RUN_NAME.fullmatch(name)):
            raise UserError(
                f"{section}.{name}: rename this run. A name starts with a lower-case letter, "
                "followed by lower-case letters, digits, _ or -."
            )
    return runs
