"""The base class of every layer, and access to its weights by name or as one vector."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from ganline.backend.interface import Tensor, bind_variables, keras, ops
from ganline.config.errors import UserError

# NumPy samples the initial values, so that a seed gives the same network on both backends.
_initializer_rng = np.random.RandomState()


class Block(keras.layers.Layer):
    """A Keras layer that creates its weights in `__init__` and computes in the dtype of its input."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs | {"autocast": False})
        self.built = True

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        keras.saving.register_keras_serializable(cls.__module__)(cls)

    def create_weight(
        self, *shape: int, mean: float | np.ndarray = 0.0, std: float = 0.0, trainable: bool = True
    ) -> Any:
        def sample_initial_value(shape: tuple[int, ...], dtype: str) -> Tensor:
            noise = std * _initializer_rng.standard_normal(shape) if std else np.zeros(shape, dtype)
            return ops.convert_to_tensor(np.asarray(mean + noise, dtype))

        # For each distinct name, TensorFlow would compile the operation that creates a variable again.
        return self.add_weight(shape, sample_initial_value, name="weight", trainable=trainable, autocast=False)


def seed_weights(seed: int) -> None:
    """Seed the initial weights of the layers that are created after this call."""
    _initializer_rng.seed(seed)


def _list_variables(value: Any, name: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, keras.Variable):
        yield name, value
    elif isinstance(value, Block | dict):
        for key, child in (value if isinstance(value, dict) else vars(value)).items():
            if not key.startswith("_"):
                yield from _list_variables(child, f"{name}.{key}")
    elif isinstance(value, list):
        for index, child in enumerate(value):
            yield from _list_variables(child, f"{name}.{index}")


def get_named_tensors(network: Block, prefix: str) -> dict[str, np.ndarray]:
    """Return the weights by attribute path, such as `generator.blocks.0.conv.kernel`, as models store them."""
    return {name: np.asarray(variable.numpy()) for name, variable in _list_variables(network, prefix)}


def assign_named_tensors(network: Block, prefix: str, tensors: dict[str, np.ndarray], source: object) -> None:
    """Assign the `tensors` under `prefix` to `network`. Error messages name `source` as their origin."""
    for name, variable in _list_variables(network, prefix):
        if name not in tensors or tensors[name].shape != tuple(variable.shape):
            problem = f"has shape {tensors[name].shape}" if name in tensors else "is missing"
            raise UserError(f"{source} does not fit the network: {name} {problem}, expected {tuple(variable.shape)}.")
        variable.assign(tensors[name])


class FlatParameters:
    """A network's trainable weights as one vector.

    Adam, the EMA and the finiteness check then take a few operations in total, instead of a few per tensor.
    """

    def __init__(self, network: Block) -> None:
        self.network, self.variables = network, network.trainable_weights
        sizes = [np.prod(variable.shape, dtype=int) for variable in self.variables]
        self.split_indices = np.cumsum(sizes[:-1]).tolist()

    def get_vector(self) -> np.ndarray:
        return np.concatenate([np.ravel(variable.numpy()) for variable in self.variables])

    def make_mask_without(self, layers: list[Block]) -> np.ndarray:
        """Return a vector of ones, with zeros at the weights of `layers`."""
        excluded = {id(variable) for layer in layers for variable in layer.trainable_weights}
        parts = [np.full(variable.shape, id(variable) not in excluded, np.float32) for variable in self.variables]
        return np.concatenate([part.ravel() for part in parts])

    def bind_vector(self, vector: Tensor) -> AbstractContextManager[None]:
        """Return a context in which the network uses the weights in `vector`."""
        parts = zip(ops.split(vector, self.split_indices), self.variables, strict=True)
        return bind_variables(self.variables, [ops.reshape(part, variable.shape) for part, variable in parts])

    def assign_vector(self, vector: np.ndarray) -> None:
        for part, variable in zip(np.split(vector, self.split_indices), self.variables, strict=True):
            variable.assign(part.reshape(variable.shape))
