"""The interface between a model and the training loop."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ganline.backend.interface import RandomStream, Tensor, framework, get_dtype_policy
from ganline.config.fields import Input, find_markers
from ganline.io.dataset import Dataset
from ganline.nn.block import Block, FlatParameters, get_named_tensors, seed_weights
from ganline.nn.pretrained.weights import get_licence
from ganline.training.checkpoints import ModelMetadata, TrainState
from ganline.training.config import ModelConfig
from ganline.training.inputs import describe_inputs

NARROW_WIDTH = 32  # channels of a translation network's first layer
Batch = dict[str, Tensor]  # the loop adds `step`
Scalars = dict[str, Tensor]  # for the training curves
# A pure function that returns only the entries of the state that it changes.
UpdateFn = Callable[[TrainState, Batch, RandomStream], tuple[TrainState, Scalars]]


class Trainer[Config: ModelConfig](ABC):
    """One training run. No method may depend on the clock, so that a resumed run gives the same bytes.

    A subclass's constructor calls this one, builds its networks, and sets the attributes below.
    """

    networks: Mapping[str, Block]  # by the prefix of their tensors' names
    batch_size: int
    step_count: int
    frozen: Sequence[Block] = ()  # layers whose weights are read, and are not in the state
    # Lower is better; the loop keeps the best state. None if the run has no score.
    compute_score: Callable[[TrainState], float] | None = None
    patience = 0  # consecutive scores without a new best, after which a phase ends early; 0 disables that
    phase_starts: Sequence[int] = ()  # the first step of each phase after the first

    def __init__(self, config: Config, is_narrow: bool = False) -> None:
        """`is_narrow` is for networks whose operations are too small to divide among threads."""
        if is_narrow:
            framework.limit_operation_threads()
        self.config, self.inputs = config, describe_inputs(config)
        config.validate_inputs(self.inputs)
        self.architecture = config.get_architecture(self.inputs)
        self.dtype = get_dtype_policy(config.precision)
        self.datasets = {
            name: Dataset(getattr(config, name))
            for name, marker in find_markers(type(config), Input).items()
            if marker.type == "dataset" and name in self.inputs
        }
        self.licences = [get_licence(ref.name) for ref in config.list_pretrained_weights() if not ref.monitoring]
        seed_weights(config.seed)

    @abstractmethod
    def init_state(self) -> TrainState: ...

    @abstractmethod
    def get_batch(self, step: int) -> Batch: ...

    @abstractmethod
    def get_update_fns(self, step: int) -> Sequence[UpdateFn]:
        """What to run at this step, in order. Each function is compiled once."""

    @abstractmethod
    def render_preview(self, state: TrainState) -> Tensor:
        """A few uint8 images. A pure function, which the loop compiles."""

    @abstractmethod
    def assign_weights(self, state: TrainState) -> None:
        """Copy into `networks` the weights that a model keeps of this state."""

    def export_weights(self, state: TrainState) -> dict[str, np.ndarray]:
        self.assign_weights(state)
        return {
            name: tensor
            for prefix, network in self.networks.items()
            for name, tensor in get_named_tensors(network, prefix).items()
        }

    def get_metadata(self, kind: str) -> ModelMetadata:
        data = {name: dataset.describe() for name, dataset in self.datasets.items()}
        return ModelMetadata(kind, self.architecture, self.config.model_dump(mode="json"), data, self.licences)


class GANTrainer[Config: ModelConfig](Trainer[Config]):
    """A trainer whose state holds `g`, its moving average `g_ema`, and `d`."""

    def set_networks(self, generator: Any, discriminator: Any) -> None:
        self.generator, self.discriminator = generator, discriminator
        self.networks = {"generator": generator, "discriminator": discriminator}
        self.g, self.d = FlatParameters(generator), FlatParameters(discriminator)

    def assign_weights(self, state: TrainState) -> None:
        self.g.assign_vector(state["g_ema"])
        self.d.assign_vector(state["d"]["weights"])
