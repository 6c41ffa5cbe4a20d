"""StyleGAN2's optimizers: Adam with a learning rate for each weight, and SOAP (Vyas et al., 2024)."""

from dataclasses import dataclass
from itertools import accumulate
from math import prod

import numpy as np

from ganline.backend.interface import Tensor, ops
from ganline.training.adam import Adam, OptimizerState

BASIS_INTERVAL = 40  # steps between eigendecompositions
EARLY_BASIS_STEPS = (2, 10)
COVARIANCE_DECAY = 0.98
WARM_UP_STEPS = 30
MIN_CHANNELS, MAX_CHANNELS = 16, 256  # of a kernel that is preconditioned


@dataclass(frozen=True, eq=False)
class ScaledAdam(Adam):
    rate_scales: np.ndarray | float = 1.0  # multiplies the learning rate of each weight

    def apply_gradient(self, state: OptimizerState, gradient: Tensor, rate_scale: Tensor = 1.0) -> OptimizerState:
        return super().apply_gradient(state, gradient, rate_scale * self.rate_scales)


def _as_three_axes(shape: tuple[int, ...]) -> tuple[int, int, int]:
    """A kernel's shape as (taps, inputs, outputs)."""
    return prod(shape[:-2]), shape[-2], shape[-1]


def _rotate_axis(kernel: Tensor, basis: Tensor, axis: int) -> Tensor:
    """Multiply one axis of a (taps, inputs, outputs) tensor by `basis`."""
    if axis == 1:
        return ops.matmul(ops.transpose(basis)[None], kernel)
    if axis == 0:
        return ops.reshape(ops.matmul(ops.transpose(basis), ops.reshape(kernel, (kernel.shape[0], -1))), kernel.shape)
    return ops.reshape(ops.matmul(ops.reshape(kernel, (-1, kernel.shape[2])), basis), kernel.shape)


@dataclass(frozen=True, eq=False)
class SOAP(ScaledAdam):
    """Adam in the eigenbasis of each kernel's gradient covariance, taken along its taps, inputs and outputs.

    Neighbouring taps and channels have strongly correlated gradients, so Adam alone learns their differences slowly.
    """

    shapes: tuple[tuple[int, ...], ...] = ()  # of the tensors in the weight vector

    def _list_axes(self) -> dict[int, list[int]]:
        """By the index of each preconditioned kernel, its axes that have a basis."""
        return {
            index: [axis for axis, length in enumerate(_as_three_axes(shape)) if length > 1]
            for index, shape in enumerate(self.shapes)
            if len(shape) > 1 and min(shape[-2:]) >= MIN_CHANNELS and max(shape[-2:]) <= MAX_CHANNELS
        }

    def _split_vector(self, vector: Tensor) -> list[Tensor]:
        return list(ops.split(vector, list(accumulate(map(prod, self.shapes[:-1])))))

    def _rotate_vector(self, state: OptimizerState, vector: Tensor, inverse: bool = False) -> Tensor:
        parts = self._split_vector(vector)
        for index, axes in self._list_axes().items():
            kernel = ops.reshape(parts[index], _as_three_axes(self.shapes[index]))
            for axis in axes:
                basis = state[f"basis_{index}_{axis}"]
                kernel = _rotate_axis(kernel, ops.transpose(basis) if inverse else basis, axis)
            parts[index] = ops.reshape(kernel, (-1,))
        return ops.concatenate(parts)

    def init_state(self, weights: np.ndarray) -> OptimizerState:
        state = super().init_state(weights)
        for index, axes in self._list_axes().items():
            for axis in axes:
                length = _as_three_axes(self.shapes[index])[axis]
                state[f"basis_{index}_{axis}"] = np.eye(length, dtype=np.float32)
                state[f"covariance_{index}_{axis}"] = np.zeros((length, length), np.float32)
        return state

    def apply_gradient(self, state: OptimizerState, gradient: Tensor, rate_scale: Tensor = 1.0) -> OptimizerState:
        # From zero weights, Adam returns its step. `rate_scales` is constant within a tensor, so it commutes.
        warm_up = ops.minimum(ops.cast(state["count"] + 1, "float32") / WARM_UP_STEPS, 1.0)
        new = super().apply_gradient(
            state | {"weights": 0.0}, self._rotate_vector(state, gradient), warm_up * rate_scale
        )
        new["weights"] = state["weights"] + self._rotate_vector(state, new["weights"], inverse=True)
        parts = self._split_vector(gradient)
        for index, axes in self._list_axes().items():
            kernel = ops.reshape(parts[index], _as_three_axes(self.shapes[index]))
            for axis in axes:
                rows = ops.reshape(ops.moveaxis(kernel, axis, 2), (-1, kernel.shape[axis]))
                name = f"covariance_{index}_{axis}"
                new[name] = COVARIANCE_DECAY * state[name] + ops.matmul(ops.transpose(rows), rows)
        return state | new

    def update_bases(self, state: OptimizerState) -> OptimizerState:
        """Recompute the eigenvectors. They are sorted by eigenvalue, so the second moments stay nearly valid."""
        new = dict(state)
        for name, covariance in state.items():
            if name.startswith("covariance_"):
                new[name.replace("covariance", "basis")] = ops.eigh(covariance / (ops.max(covariance) + 1e-30))[1]
        if self.beta1:
            new["mean"] = self._rotate_vector(new, self._rotate_vector(state, state["mean"], inverse=True))
        return new


def is_basis_due(step: int) -> bool:
    """Whether `SOAP.update_bases` follows this step, counted from the optimizer's first."""
    return step in EARLY_BASIS_STEPS or step % BASIS_INTERVAL == BASIS_INTERVAL - 1
