"""Selecting the backend from a program."""

from ganline.backend.startup import start_backend
from ganline.config.runtime import Backend, Device, resolve_runtime_config


def set_backend(backend: Backend | None = None, device: Device | None = None) -> None:
    """Load a framework on a device. Once a process has one, requesting another raises `UserError`.

    Args:
        backend: Default: KERAS_BACKEND, then `runtime` in params.local.yaml and params.yaml, then TensorFlow.
        device: Default: `runtime` in params.local.yaml and params.yaml, then "auto".
    """
    start_backend(resolve_runtime_config(backend=backend, device=device))
