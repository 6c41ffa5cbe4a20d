"""Selecting the framework and the device, which must happen before either framework is imported."""

import gc
import importlib.metadata
import importlib.util
import logging
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ganline.config.errors import UserError
from ganline.config.runtime import RuntimeConfig, resolve_runtime_config
from ganline.io.files import get_cache_directory

logger = logging.getLogger(__name__)
# Optional imports of TFLite's converter and of Keras's audio loader, which take a third of the start-up time.
UNUSED_IMPORTS = {"jax", "scipy.signal"}
_started: list[Any] = []


@contextmanager
def _capture_native_stderr() -> Iterator[None]:
    """Discard what native libraries print while they load, unless loading fails."""
    sys.stderr.flush()
    original = os.dup(2)
    with tempfile.TemporaryFile() as captured:
        os.dup2(captured.fileno(), 2)
        try:
            yield
        except UserError:
            raise
        except Exception:
            captured.seek(0)
            os.write(original, captured.read())
            raise
        finally:
            sys.stderr.flush()
            os.dup2(original, 2)
            os.close(original)


@contextmanager
def _exclude_from_garbage_collection() -> Iterator[None]:
    """A framework's import creates a million permanent objects, which every full collection would traverse."""
    was_enabled = gc.isenabled()
    gc.collect()  # so that no earlier garbage is frozen
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        if was_enabled:
            gc.enable()


@contextmanager
def _hide_modules(names: Iterable[str]) -> Iterator[None]:
    """Inside the block, importing one of these modules fails, unless it is already loaded."""
    hidden = [name for name in names if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        yield
    finally:
        for name in hidden:
            del sys.modules[name]


def _select_jax_platforms(device: str) -> str:
    """Left unset, JAX looks for a TPU, which queries a cloud's metadata server."""
    if device != "auto":
        return {"tpu": "tpu,cpu", "cpu": "cpu"}.get(device, "cuda,cpu")
    has_cuda = any(importlib.util.find_spec(f"jax_cuda{version}_plugin") for version in (12, 13))
    return "cuda,cpu" if has_cuda else "cpu"


def list_nvidia_gpus() -> list[str]:
    """The name, compute capability and driver version of each GPU that NVIDIA's driver reports."""
    if not shutil.which("nvidia-smi"):
        return []
    query = ["nvidia-smi", "--query-gpu=name,compute_cap,driver_version", "--format=csv,noheader"]
    result = subprocess.run(query, capture_output=True, text=True, check=False)
    return [] if result.returncode else result.stdout.splitlines()


def get_xla_cache_directory(gpus: list[str]) -> Path:
    """TensorFlow aborts on a cached program that another version or device compiled, so each gets its own."""
    parts = [importlib.metadata.version("tensorflow"), platform.machine(), *sorted(set(gpus))]
    name = "".join(character if character.isalnum() else "-" for character in " ".join(parts))
    return get_cache_directory() / "compiled" / f"tensorflow-{name}"


def _load_framework(runtime: RuntimeConfig, gpus: list[str]) -> Any:
    os.environ["KERAS_BACKEND"] = runtime.backend
    if runtime.backend == "jax":
        os.environ["JAX_PLATFORMS"] = _select_jax_platforms(runtime.device)
        os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(get_cache_directory() / "compiled/jax"))
        from ganline.backend.jax_backend import JaxFramework

        return JaxFramework(runtime.device)
    os.environ["JAX_PLATFORMS"] = "cpu"
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")  # off by default on AMD, where it is much faster too
    os.environ.setdefault("TF_ONEDNN_THREADPOOL_USE_CALLER_THREAD", "true")  # one thread fewer to wake for each op
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")  # leaves memory for a second process
    os.environ.setdefault("TF_XLA_FLAGS", f'--tf_xla_persistent_cache_directory="{get_xla_cache_directory(gpus)}"')
    from ganline.backend.tensorflow_backend import TensorFlowFramework

    return TensorFlowFramework(runtime.device)


def _require_compatible(runtime: RuntimeConfig, framework: Any) -> None:
    same_device = runtime.device in ("auto", framework.requested_device) or (
        runtime.device == framework.device and (runtime.device != "gpu" or framework.count == 1)
    )
    if runtime.backend != framework.name or not same_device:
        raise UserError(
            f"backend={runtime.backend!r} with device={runtime.device!r} was requested, but this process "
            f"already runs {framework.name} on the {framework.device}. Call `ganline.set_backend` before "
            "loading any model, in a new process."
        )


def start_backend(runtime: RuntimeConfig, is_standalone: bool = False) -> None:
    """Load the backend. A process has one: a later call that requests another is an error.

    Args:
        runtime: Selects the backend and the device.
        is_standalone: Whether the process runs only ganline's code. The frameworks then load without their
            `UNUSED_IMPORTS`.
    """
    if _started:
        _require_compatible(runtime, _started[0])
        return
    if importlib.util.find_spec(runtime.backend) is None:
        raise UserError(
            f"runtime.backend is {runtime.backend}, which is not installed. Select the other backend, "
            f"or run `make install{' EXTRAS=jax' * (runtime.backend == 'jax')}` in the project."
        )
    if (keras := sys.modules.get("keras")) and keras.backend.backend() != runtime.backend:
        raise UserError(
            f"backend={runtime.backend!r} was requested, but Keras is already loaded on "
            f"{keras.backend.backend()}. Call `ganline.set_backend` before importing Keras."
        )
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    gpus = list_nvidia_gpus() if runtime.device != "cpu" else []
    unused_imports = UNUSED_IMPORTS - {runtime.backend} if is_standalone else ()
    with _capture_native_stderr(), _exclude_from_garbage_collection(), _hide_modules(unused_imports):
        framework = _load_framework(runtime, gpus)
        importlib.import_module("keras")
    _started.append(framework)
    if gpus and framework.device == "cpu" and "CUDA_VISIBLE_DEVICES" not in os.environ:
        logger.warning(
            "Running on the CPU: %s cannot use this machine's GPU (%s). Run `make install EXTRAS=%s` in the "
            "project, or set runtime.device to cpu.",
            *(runtime.backend, gpus[0], "gpu" if runtime.backend == "tensorflow" else "jax-gpu"),
        )


def get_framework() -> Any:
    """The running backend. If the program has selected none, the configured one is started."""
    if not _started:
        start_backend(resolve_runtime_config())
    return _started[0]
