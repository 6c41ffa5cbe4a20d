"""The TensorFlow implementation of the backend interface, which documents each method."""

import contextlib
import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from ganline.config.errors import UserError

BRANCH_CORE_COUNT = 2  # a training step has about this many independent operations at a time


class TensorFlowFramework:
    name = "tensorflow"
    branch_count = 1

    def __init__(self, device: str) -> None:
        self.requested_device = device
        if device == "tpu":
            raise UserError("A TPU is driven through JAX. Set runtime.backend to jax.")
        gpus = tf.config.list_physical_devices("GPU")[: {"cpu": 0, "gpus": None}.get(device, 1)]
        tf.config.set_visible_devices(gpus, "GPU")
        if device.startswith("gpu") and not gpus:
            raise UserError(
                f"runtime.device is {device}, but TensorFlow sees none. "
                "Check the driver and run `make install EXTRAS=gpu`, or set the device to cpu."
            )
        tf.config.experimental.enable_tensor_float_32_execution(False)  # its 10 bits would bias the metrics
        tf.get_logger().setLevel("ERROR")
        self.device = "gpu" if gpus else "cpu"
        self.count = len(gpus or tf.config.get_logical_device_configuration(_get_cpu()) or [_get_cpu()])
        self.xla = bool(gpus)  # on a CPU, the plain graph with oneDNN beats XLA
        if self.xla and self.count > 1:  # one XLA program cannot span devices, so each gets its own clusters
            tf.config.optimizer.set_jit("autoclustering")
        details = tf.config.experimental.get_device_details(gpus[0]) if gpus else {}
        self.device_name = details.get("device_name", self.device)
        self.has_bfloat16 = details.get("compute_capability", (0, 0)) >= (8, 0) if gpus else _cpu_has_bfloat16()

    @functools.cached_property
    def devices(self) -> list[Any]:
        """Listing them starts TensorFlow's runtime, after which its thread counts are fixed."""
        return tf.config.list_logical_devices(self.device.upper())

    def limit_operation_threads(self) -> None:
        """On two cores, run two operations at a time on one thread each, which is faster if they are small.

        It has no effect once this process has run an operation, or if the user has set a thread count.
        """
        is_configured = "TF_NUM_INTRAOP_THREADS" in os.environ or tf.config.threading.get_intra_op_parallelism_threads()
        if self.device == "cpu" and os.process_cpu_count() == BRANCH_CORE_COUNT and not is_configured:
            with contextlib.suppress(RuntimeError):
                tf.config.threading.set_intra_op_parallelism_threads(1)
                self.branch_count = BRANCH_CORE_COUNT

    def read_variable(self, variable: Any) -> Any:
        return tf.convert_to_tensor(variable)  # given the variable itself, each call would copy it to the host

    def compile_function(self, function: Callable[..., Any], weights: list[Any], **options: Any) -> Callable[..., Any]:
        def call_function(*arguments: Any) -> Any:
            return function(weights, *arguments)  # unlike an argument, a captured tensor is not inspected on each call

        options["experimental_attributes"] = {"_disable_acd": True}  # a pure function needs no control dependencies
        return tf.function(call_function, autograph=False, jit_compile=self.xla and self.count == 1, **options)

    def compile_for_any_size(self, function: Callable[..., Any], weights: list[Any], count: int) -> Callable[..., Any]:
        signature = [tf.TensorSpec((count, None, None, 3), "uint8")]
        return self.compile_function(function, weights, input_signature=signature)

    def compile_update(self, update: Callable[..., Any], weights: list[Any]) -> Callable[..., Any]:
        compiled = self.compile_function(update, weights)

        def update_state(state: dict[str, Any], *arguments: Any) -> tuple[dict[str, Any], Any]:
            changes, extra = compiled(state, *arguments)  # TensorFlow cannot donate a tensor
            return state | changes, extra

        return update_state

    def get_peak_memory(self) -> int:
        return max(tf.config.experimental.get_memory_info(device.name)["peak"] for device in self.devices)

    def shard_call(self, function: Callable[..., Any], tensors: list[Any]) -> Any:
        results = []
        for device, *parts in zip(self.devices, *(tf.split(x, self.count) for x in tensors), strict=True):
            with tf.device(device.name):
                results.append(function(*parts))
        return tf.nest.map_structure(lambda *parts: tf.concat(parts, 0), *results)

    def compute_vjp(self, function: Callable[[Any], tuple[Any, Any]], x: Any) -> tuple[Any, Callable[..., Any], Any]:
        if self.count > 1 and not tf.executing_eagerly():  # a tape would run every gradient on one device
            x = tf.nest.map_structure(tf.identity, x)
            y, extra = function(x)
            options = {"colocate_gradients_with_ops": True, "unconnected_gradients": "zero"}

            def vjp_fn(dy: Any) -> Any:
                gradients = tf.compat.v1.gradients(*map(tf.nest.flatten, (y, x, dy)), **options)
                return tf.nest.pack_sequence_as(x, [tf.convert_to_tensor(gradient) for gradient in gradients])

            return y, vjp_fn, extra
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(x)
            y, extra = function(x)
        return y, lambda dy: tape.gradient(y, x, dy, unconnected_gradients="zero"), extra

    def sample_normal(self, key: Any, counter: int, shape: tuple[int, ...]) -> Any:
        return tf.random.stateless_normal(shape, key + np.array([0, counter], np.int32))

    def sample_uniform(self, key: Any, counter: int, shape: tuple[int, ...]) -> Any:
        return tf.random.stateless_uniform(shape, key + np.array([0, counter], np.int32))

    def gather_pixels(self, images: Any, compute_indices: Callable[[Any], np.ndarray], shape: list[Any]) -> Any:
        """The pixels at the flat int32 indices `compute_indices(shape)`, as (indices, channels). Not under XLA.

        NumPy computes the indices, at run time if `shape` is dynamic: as operations they would be slow to trace.
        """
        is_static = all(isinstance(side, int) for side in shape)
        indices = compute_indices(shape) if is_static else tf.numpy_function(compute_indices, [shape], "int32", False)
        return tf.gather(tf.reshape(images, (-1, images.shape[3])), tf.reshape(indices, [-1]))

    def add_bias(self, x: Any, bias: Any) -> Any:
        return tf.nn.bias_add(x, bias)  # unlike +, this fuses with the convolution before it


def _get_cpu() -> Any:
    return tf.config.list_physical_devices("CPU")[0]


def _cpu_has_bfloat16() -> bool:
    cpu = Path("/proc/cpuinfo")
    return cpu.exists() and "avx512_bf16" in cpu.read_text()
