"""The backend interface: compiling, gradients and random numbers, the same on TensorFlow and JAX.

Other modules take `keras` and `ops` from here, so that the backend is selected before Keras loads. Keras binds
to a backend when it is imported, so only modules that define or run networks import this one.
"""

import functools
import itertools
import resource
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np

from ganline.backend.startup import get_framework
from ganline.config.errors import UserError
from ganline.io.threads import map_in_threads

framework = get_framework()

import keras  # noqa: E402
from keras import ops  # noqa: E402

Tensor = Any
CONCURRENT_CPU_CALLS = 2
_tracing_lock = threading.RLock()  # guards `_bound`
_bound: list[tuple[Any, Tensor]] = []
_sharding_disabled = ContextVar("sharding_disabled", default=False)


def resolve_precision(precision: str) -> str:
    """`float32` or `bfloat16`: what a `precision` setting means on this device."""
    return ("bfloat16" if framework.has_bfloat16 else "float32") if precision == "auto" else precision


def get_dtype_policy(precision: str) -> str:
    """The Keras dtype policy for a `precision` setting. Weights, statistics and losses stay float32."""
    return "mixed_bfloat16" if resolve_precision(precision) == "bfloat16" else "float32"


@contextmanager
def bind_variables(variables: Iterable[Any], values: Iterable[Tensor]) -> Iterator[None]:
    """Inside the block, layers read these values in place of their variables. Blocks nest."""
    outer = len(_bound)
    _bound.extend(zip(variables, values, strict=True))
    try:
        with keras.StatelessScope(_bound, initialize_variables=False):
            yield
    finally:
        del _bound[outer:]


def _pass_weights(function: Callable[..., Any], frozen: Sequence[Any]) -> tuple[Callable[..., Any], list[Tensor]]:
    """`function` with the weights of `frozen` as a new first argument, and their current values."""
    variables = [variable for layer in frozen for variable in layer.weights]

    def call_with_weights(weights: list[Tensor], *arguments: Any) -> Any:
        with _tracing_lock, bind_variables(variables, weights):
            return function(*arguments)

    return call_with_weights, [framework.read_variable(variable) for variable in variables]


def compile_function(function: Callable[..., Any], frozen: Sequence[Any] = ()) -> Callable[..., Any]:
    """Compile a pure function of tensors, once for each set of shapes.

    `frozen` lists the layers whose own weights it reads. Their values now are the ones that it will use.
    They are inputs of the program: as constants they compile slowly, and TensorFlow holds a dozen copies.
    """
    return framework.compile_function(*_pass_weights(function, frozen))


def compile_for_any_size(function: Callable[[Tensor], Any], frozen: Sequence[Any], count: int) -> Callable[..., Any]:
    """As `compile_function` for a uint8 batch of `count` RGB images, with one graph for every height and width.

    `function` sees None for both sides. XLA needs static shapes, so this requires `not framework.xla`.
    """
    return framework.compile_for_any_size(*_pass_weights(function, frozen), count)


def compile_update(update: Callable[..., tuple[Any, Any]], frozen: Sequence[Any] = ()) -> Callable[..., Any]:
    """As `compile_function`, for `changes, extra = update(state, ...)`. The result returns (new state, extra).

    It may reuse the buffers of `state` for the new one, so the caller must not read `state` afterwards.
    """
    return framework.compile_update(*_pass_weights(update, frozen))


def get_peak_memory() -> int:
    """The most bytes that this process has had in use on one device; for a CPU, its peak resident memory."""
    if framework.device != "cpu":
        return framework.get_peak_memory()
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def compute_vjp(
    function: Callable[[Tensor], tuple[Tensor, Any]], x: Tensor
) -> tuple[Tensor, Callable[[Tensor], Tensor], Any]:
    """For `y, extra = function(x)`: y, the map from ∂L/∂y to ∂L/∂x (to be called once), and extra.

    x and y are each a tensor, or a list or dict of them.
    """
    return framework.compute_vjp(function, x)


def compute_gradient(function: Callable[[Tensor], tuple[Tensor, Any]], x: Tensor) -> tuple[Tensor, Any]:
    """For `y, extra = function(x)`: the gradient of the sum of y, and extra. Calls nest."""
    y, vjp_fn, extra = compute_vjp(function, x)
    return vjp_fn(ops.ones_like(y)), extra


@contextmanager
def disable_sharding() -> Iterator[None]:
    """Inside the block, batches stay on the device that they are on."""
    token = _sharding_disabled.set(True)
    try:
        yield
    finally:
        _sharding_disabled.reset(token)


def shard_batch(method: Callable[..., Any]) -> Callable[..., Any]:
    """Give each device its shard of the batch, for a layer's method that treats each image independently.

    Every tensor in its arguments and its result must have the batch first. Losses, batch statistics and
    random numbers stay outside and see the whole batch, so the maths is that of one device.
    """

    @functools.wraps(method)
    def call_sharded(layer: Any, *arguments: Any, **named: Any) -> Any:
        given = keras.tree.flatten((arguments, named))
        tensors = [value for value in given if hasattr(value, "shape")]
        if framework.count == 1 or _sharding_disabled.get() or tensors[0].shape[0] % framework.count:
            return method(layer, *arguments, **named)

        def call_on_shard(*parts: Tensor) -> Any:
            rest = iter(parts)
            values = [next(rest) if hasattr(value, "shape") else value for value in given]
            own, own_named = keras.tree.pack_sequence_as((arguments, named), values)
            return method(layer, *own, **own_named)

        with disable_sharding():
            return framework.shard_call(call_on_shard, tensors)

    return call_sharded


def split_across_cores(function: Callable[..., Tensor], *batches: Tensor) -> Tensor:
    """Apply a `function` that treats each image independently, as one branch of the graph for each core.

    That applies only after `framework.limit_operation_threads`, where a sequential network would use one core.
    """
    count = framework.branch_count
    if count == 1 or batches[0].shape[0] % count:
        return function(*batches)
    return ops.concatenate([function(*parts) for parts in zip(*(ops.split(x, count) for x in batches), strict=True)])


def check_batch_divisible(batch: int) -> None:
    if batch % framework.count:
        raise UserError(
            f"{framework.count} devices cannot split a batch of {batch} evenly. Make `batch` a multiple of "
            f"{framework.count} (times `accumulate`, if set), or use fewer devices."
        )


def make_random_key(*numbers: int) -> np.ndarray:
    """A key for `RandomStream` that depends on these numbers alone."""
    return (np.random.SeedSequence(numbers).generate_state(2) >> 2).astype(np.int32)


class RandomStream:
    """Random numbers inside a compiled function: the nth sample depends on the key and n alone."""

    def __init__(self, key: Tensor) -> None:
        self.key = key
        self.counter = 0

    def normal(self, *shape: int) -> Tensor:
        self.counter += 1
        return framework.sample_normal(self.key, self.counter, shape)

    def uniform(self, *shape: int) -> Tensor:
        self.counter += 1
        return framework.sample_uniform(self.key, self.counter, shape)


def to_numpy(tensors: Any) -> Any:
    return keras.tree.map_structure(np.asarray, tensors)


def to_device(arrays: Any) -> Any:
    return keras.tree.map_structure(ops.convert_to_tensor, arrays)


def map_concurrently[Item, Result](function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Like `map`, for a `function` that calls compiled code and waits for its result.

    On a CPU the calls overlap, since one alone leaves cores idle during its small operations.
    """
    results, is_cpu = map(function, remaining := iter(items)), framework.device == "cpu"
    yield from itertools.islice(results, 1 if is_cpu else None)  # alone, or both threads would compile it
    yield from map_in_threads(function, remaining, CONCURRENT_CPU_CALLS)


def map_in_batches(function: Callable[..., Any], batch: int, *arrays: np.ndarray) -> Iterator[np.ndarray]:
    """Apply a compiled function along the first axis. The last batch is padded, to compile only once."""
    count = len(arrays[0])
    batch = min(batch, count)

    def apply_from(start: int) -> np.ndarray:
        indices = np.minimum(np.arange(start, start + batch), count - 1)
        return np.asarray(function(*(array[indices] for array in arrays)))[: count - start]

    for results in map_concurrently(apply_from, range(0, count, batch)):
        yield from results
