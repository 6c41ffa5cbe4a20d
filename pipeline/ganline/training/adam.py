"""Adam as a pure function of one weight vector. Keras's optimizers cannot run statelessly on TensorFlow."""

from dataclasses import dataclass

import numpy as np

from ganline.backend.interface import Tensor, ops

OptimizerState = dict[str, Tensor]  # `weights`, and Adam's own state


@dataclass(frozen=True)
class Adam:
    learning_rate: float
    beta1: float = 0.9
    beta2: float = 0.999

    def init_state(self, weights: np.ndarray) -> OptimizerState:
        state = {"weights": weights, "square": np.zeros_like(weights), "count": np.zeros((), np.int32)}
        return state | {"mean": np.zeros_like(weights)} if self.beta1 else state

    def apply_gradient(self, state: OptimizerState, gradient: Tensor, rate_scale: Tensor = 1.0) -> OptimizerState:
        new = {"count": state["count"] + 1}
        count = ops.cast(new["count"], "float32")
        new["square"] = self.beta2 * state["square"] + (1 - self.beta2) * ops.square(gradient)
        if self.beta1:
            gradient = new["mean"] = self.beta1 * state["mean"] + (1 - self.beta1) * gradient
        # Both bias corrections are scalars, so they go into the rate and ε instead of through the vector.
        root = ops.sqrt(1 - self.beta2**count)
        rate = rate_scale * self.learning_rate * root / (1 - self.beta1**count)
        return new | {"weights": state["weights"] - rate * gradient / (ops.sqrt(new["square"]) + 1e-8 * root)}


def compute_linear_decay(step: Tensor, steps: int, fraction: float) -> Tensor:
    """1, then falling to 0 over the last `fraction` of the steps."""
    return ops.clip((steps - step) / max(fraction * steps, 1), 0.0, 1.0) if fraction else 1.0


def drop_moments(state: dict[str, Tensor]) -> dict[str, Tensor]:
    """A training state with only the weights of each optimized network, which is all that a model keeps."""
    return {name: {"weights": part["weights"]} if isinstance(part, dict) else part for name, part in state.items()}
