"""Deriving command-line flags from the fields of a config class."""

import types
from collections.abc import Container, Iterable
from typing import Annotated, Any, Literal, Required, TypedDict, Union, get_args, get_origin

from cyclopts import Parameter
from pydantic.fields import FieldInfo

from ganline.config.params import BaseConfig


def _unwrap_type(annotation: Any) -> Any:
    """The type without its `Annotated` metadata and without `| None`."""
    if get_origin(annotation) is Annotated:
        return _unwrap_type(get_args(annotation)[0])
    if get_origin(annotation) is Union:
        members = [member for member in get_args(annotation) if member is not types.NoneType]
        return _unwrap_type(members[0]) if len(members) == 1 else annotation
    return annotation


def _make_flag_type(field: FieldInfo) -> Any:
    """Values stay text unless they are choices or switches, so that only the config class validates them."""
    annotation, help_text = _unwrap_type(field.annotation), field.description or ""
    if isinstance(annotation, type) and issubclass(annotation, BaseConfig):
        return Annotated[_make_typed_dict(annotation, annotation.model_fields), Parameter(accepts_keys=True)]
    if isinstance(field.default, int | float | str):
        help_text += f" [default: {field.default}]"
    if annotation is bool or get_origin(annotation) is Literal:
        return Annotated[annotation, Parameter(help=help_text)]
    if get_origin(annotation) in (tuple, list):
        return Annotated[list[str], Parameter(help=help_text, consume_multiple=1, metavar="X...")]
    return Annotated[str, Parameter(help=help_text, metavar="X")]


def _make_typed_dict(config_class: type[BaseConfig], names: Iterable[str], optional: Container[str] = ()) -> Any:
    annotations = {}
    for name in names:
        field = config_class.model_fields[name]
        annotations[name] = (
            Required[_make_flag_type(field)] if field.is_required() and name not in optional else _make_flag_type(field)
        )
    return TypedDict(f"{config_class.__name__}Flags", annotations, total=False)  # type: ignore[operator]


def make_config_flags(
    config_class: type[BaseConfig], *names: str, exclude: Iterable[str] = (), optional: Container[str] = ()
) -> Any:
    """The type of a command's parameter that stands for one flag per field.

    The parameter receives a dict of the flags that were given, for `validate_config`, or its default if none
    was. A nested config gives flags such as `--parent.child`.

    Args:
        config_class: The class whose fields, descriptions and defaults the flags take.
        names: The fields to include; all of them by default.
        exclude: The fields to omit.
        optional: Required fields for which the command has a value of its own.
    """
    selected = [name for name in names or config_class.model_fields if name not in exclude]
    return Annotated[_make_typed_dict(config_class, selected, optional), Parameter(name="*")]
