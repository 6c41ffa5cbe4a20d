"""The JAX implementation of the backend interface, which documents each method."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from ganline.config.errors import UserError


class JaxFramework:
    name = "jax"
    xla = True
    branch_count = 1

    def __init__(self, device: str) -> None:
        self.requested_device = device
        try:
            devices = jax.devices(None if device == "auto" else device.removesuffix("s"))
        except RuntimeError as error:
            extra = "tpu" if device == "tpu" else "jax-gpu"
            raise UserError(
                f"runtime.device is {device}, but JAX cannot use one ({error}). "
                f"Check the driver and run `make install EXTRAS={extra}`, or set the device to cpu."
            ) from error
        # By default a GPU or TPU rounds float32 products to 10 bits or fewer, which would bias the metrics.
        jax.config.update("jax_default_matmul_precision", "float32")
        first = devices[0]
        devices = [first] if device in ("auto", "gpu") else devices
        self.device, self.device_name, self.count = first.platform, first.device_kind, len(devices)
        self.mesh = Mesh(np.array(devices), ["batch"])
        self.has_bfloat16 = self.device == "tpu" or float(getattr(first, "compute_capability", 0)) >= 8

    def limit_operation_threads(self) -> None:
        """XLA schedules its own threads."""

    def read_variable(self, variable: Any) -> Any:
        return variable.value

    def compile_function(self, function: Callable[..., Any], weights: list[Any], **options: Any) -> Callable[..., Any]:
        if self.count > 1:
            options |= dict.fromkeys(("in_shardings", "out_shardings"), NamedSharding(self.mesh, PartitionSpec()))
        return functools.partial(jax.jit(function, **options), weights)

    def compile_update(self, update: Callable[..., Any], weights: list[Any]) -> Callable[..., Any]:
        def update_state(weights: Any, state: dict[str, Any], *arguments: Any) -> tuple[dict[str, Any], Any]:
            changes, extra = update(weights, state, *arguments)
            return state | changes, extra  # an unchanged entry aliases its donated buffer, without a copy

        return self.compile_function(update_state, weights, donate_argnums=1)

    def get_peak_memory(self) -> int:
        return max(device.memory_stats()["peak_bytes_in_use"] for device in self.mesh.devices)

    def shard_call(self, function: Callable[..., Any], tensors: list[Any]) -> Any:
        by_batch = NamedSharding(self.mesh, PartitionSpec("batch"))
        result = function(*jax.lax.with_sharding_constraint(tensors, by_batch))
        return jax.lax.with_sharding_constraint(result, by_batch)

    def compute_vjp(self, function: Callable[[Any], tuple[Any, Any]], x: Any) -> tuple[Any, Callable[..., Any], Any]:
        y, vjp_fn, extra = jax.vjp(function, x, has_aux=True)
        return y, lambda dy: vjp_fn(dy)[0], extra

    def sample_normal(self, key: Any, counter: int, shape: tuple[int, ...]) -> Any:
        return jax.random.normal(_fold_key(key, counter), shape)

    def sample_uniform(self, key: Any, counter: int, shape: tuple[int, ...]) -> Any:
        return jax.random.uniform(_fold_key(key, counter), shape)

    def add_bias(self, x: Any, bias: Any) -> Any:
        return x + bias


def _fold_key(key: Any, counter: int) -> Any:
    return jax.random.fold_in(jax.random.wrap_key_data(key.astype("uint32")), counter)
