"""StyleGAN2's training state, and the order of its updates."""

import dataclasses
import functools
import itertools
from typing import Any

import numpy as np

from ganline.backend.interface import (
    RandomStream,
    Tensor,
    check_batch_divisible,
    compile_function,
    map_in_batches,
    ops,
)
from ganline.io.dataset import Dataset
from ganline.metrics.proxy_kid import ProxyKID
from ganline.models.stylegan2.augment import adapt_strength
from ganline.models.stylegan2.codes import compute_codes, initialize_linear_mapping
from ganline.models.stylegan2.config import ResolvedConfig, StyleGAN2Config
from ganline.models.stylegan2.feature_heads import FeatureHeads, WhitenedFeatures
from ganline.models.stylegan2.gradients import PATH_LENGTH_INTERVAL, R1_INTERVAL, Gradients
from ganline.models.stylegan2.networks import build_networks
from ganline.models.stylegan2.optimizers import SOAP, ScaledAdam, is_basis_due
from ganline.models.stylegan2.recipes import NARROW_CHANNELS
from ganline.models.stylegan2.transfer import load_parent, transfer_tensors
from ganline.nn.block import FlatParameters, assign_named_tensors, get_named_tensors
from ganline.nn.functional import quantize_images
from ganline.training.accumulation import GradientFn, accumulate_gradients, init_accumulator
from ganline.training.batches import flip_randomly, sample_batch_indices
from ganline.training.checkpoints import TrainState
from ganline.training.config import count_steps
from ganline.training.ema import RAMP, update_ema
from ganline.training.trainer import Batch, GANTrainer, Scalars, UpdateFn

PREVIEW_COUNT = 8
FINE_TUNING_EMA_RAMP = 0.15
SOAP_BETA1 = 0.5
WARM_START_BETA1 = 0.9
HEAD_RATE_FRACTION = 0.4  # of `learning_rate`


class StyleGAN2Trainer(GANTrainer[ResolvedConfig]):
    """Up to three phases: regression on the images' codes, adversarial training, and then with the feature heads."""

    def __init__(self, config: StyleGAN2Config) -> None:
        dataset, parent = Dataset(config.dataset), load_parent(config.init_from) if config.init_from else None
        config = config.resolve(dataset.size, len(dataset), parent.info if parent else None)
        super().__init__(config, is_narrow=config.channel_max <= NARROW_CHANNELS)
        if parent:
            self.inputs, self.licences = {**self.inputs, "init_from": parent.info}, self.licences + parent.licences
            config.validate_inputs(self.inputs)
            self.architecture = config.get_architecture(self.inputs)
        self.set_networks(*build_networks(self.architecture, self.dtype))
        if config.linear_mapping:
            initialize_linear_mapping(self.generator, config.seed)
        if parent:
            for prefix, network in self.networks.items():
                tensors = transfer_tensors(parent, self.architecture, get_named_tensors(network, prefix))
                assign_named_tensors(network, prefix, tensors, config.init_from)
        self.batch_size, self.step_count = config.batch, count_steps(config.kimg, config.batch)
        self.micro_batch_size = config.batch // config.accumulate
        check_batch_divisible(self.micro_batch_size)
        images = dataset.read("train")
        self.pixels, self.labels, self.codes = images.pixels, images.labels, None
        if config.code_weight or config.warm_start_kimg:
            groups = self.labels * config.conditional
            self.codes = compute_codes(self.pixels, groups, self.generator.z_dim, config.mirror)
        self._create_updates()

        z_shape = (max(config.score_samples, PREVIEW_COUNT), self.generator.z_dim)
        self.fixed_z = np.random.default_rng(0).standard_normal(z_shape, np.float32)
        self.fixed_labels = np.arange(len(self.fixed_z), dtype=np.int32) % max(self.generator.class_count, 1)
        if config.score_samples:
            proxy = ProxyKID(config.score_samples, config.score_weights)
            measure, generate = (
                proxy.make_distance_fn(proxy.subsample_rows(self.pixels)),
                compile_function(self._generate_ema),
            )
            self.compute_score = lambda state: measure(
                map_in_batches(lambda *z: generate(state, *z), self.micro_batch_size, self.fixed_z, self.fixed_labels)
            )

    def _create_optimizer(self, parameters: FlatParameters, lazy_interval: int = 0, **options: Any) -> ScaledAdam:
        """A regularizer adds a step every `lazy_interval` steps, so each step is scaled down to compensate."""
        fraction = lazy_interval / (lazy_interval + 1) if lazy_interval else 1
        options = {
            "learning_rate": self.config.learning_rate * fraction,
            "beta1": SOAP_BETA1 if self.config.optimizer == "soap" else 0.0,
            "beta2": 0.99**fraction,
        } | options
        if self.config.optimizer == "adam":
            return ScaledAdam(**options)
        return SOAP(**options, shapes=tuple(tuple(variable.shape) for variable in parameters.variables))

    def _create_updates(self) -> None:
        config = self.config
        path_interval, r1_interval = (
            PATH_LENGTH_INTERVAL * bool(config.path_length_weight),
            R1_INTERVAL * bool(config.r1_gamma),
        )
        options: dict[str, Any] = {}
        if config.mapping_speed != 1:
            is_synthesis = self.g.make_mask_without(self.generator.mapping)
            options["rate_scales"] = is_synthesis + config.mapping_speed * (1 - is_synthesis)
        self.optimizers = {
            "g": self._create_optimizer(self.g, path_interval, **options),
            "d": self._create_optimizer(self.d, r1_interval),
        }
        gradients = Gradients(config, self.g, self.d, self.optimizers)
        if config.feature_weight:
            features = WhitenedFeatures(self.pixels, config.resnet_weights, self.dtype)
            self.frozen, self.h = [features.network], FlatParameters(FeatureHeads(features.shapes))
            self.optimizers["h"] = self._create_optimizer(
                self.h, learning_rate=HEAD_RATE_FRACTION * config.learning_rate
            )
            gradients.set_feature_heads(features, self.h)

        def create_updates(
            gradient_fn: GradientFn, network: str, optimizer: ScaledAdam | None = None
        ) -> list[UpdateFn]:
            return accumulate_gradients(gradient_fn, network, optimizer or self.optimizers[network], config.accumulate)

        g_optimizer = self.optimizers["g"]
        warm_optimizer = dataclasses.replace(g_optimizer, beta1=WARM_START_BETA1 if g_optimizer.beta1 else 0.0)
        self.warm_start_updates = create_updates(gradients.compute_warm_start_gradient, "g", warm_optimizer)
        self.generator_updates = {
            (codes, features): create_updates(
                functools.partial(gradients.compute_generator_gradient, uses_codes=codes, uses_features=features), "g"
            )
            for codes, features in itertools.product((False, True), repeat=2)
        }
        self.schedule = [
            (path_interval, create_updates(gradients.compute_path_gradient, "g")),
            (0 if config.reuse_fakes else 1, create_updates(gradients.compute_discriminator_gradient, "d")),
            (r1_interval, create_updates(gradients.compute_r1_gradient, "d")),
        ]
        self.warm_start_steps = count_steps(config.warm_start_kimg, config.batch)
        self.code_steps = count_steps(config.code_kimg, config.batch) if config.code_weight else 0
        self.first_feature_step = count_steps(config.feature_start_kimg, config.batch)

    def init_state(self) -> TrainState:
        g, d = self.g.get_vector(), self.d.get_vector()
        vectors = {"g": g, "d": d} | ({"h": self.h.get_vector()} if self.config.feature_weight else {})
        state: TrainState = {name: self.optimizers[name].init_state(vector) for name, vector in vectors.items()}
        state |= {"g_ema": g} | {
            name: np.zeros((), np.float32) for name in ("mean_path_length", "augment", "confidence")
        }
        if frozen := self.discriminator.blocks[: self.config.frozen_blocks]:
            state["d_mask"] = self.d.make_mask_without([self.discriminator.from_image, *frozen])
        return state | {"w_avg": self.generator.w_avg.numpy()} | init_accumulator(self.config.accumulate, g=g, d=d)

    def get_batch(self, step: int) -> Batch:
        config = self.config
        indices = sample_batch_indices(step, self.batch_size, len(self.pixels), config.seed)
        batch = {"pixels": self.pixels[indices], "labels": self.labels[indices].reshape(config.accumulate, -1)}
        if config.mirror:
            batch["pixels"] = flip_randomly(batch["pixels"], step, config.seed)
        if self.codes is not None:
            # With the orientations along the width, the same flip selects the code of each image as it is shown.
            codes = self.codes[:, indices].swapaxes(0, 1)[:, None]
            batch["codes"] = flip_randomly(codes, step, config.seed)[:, 0, 0].reshape(*batch["labels"].shape, -1)
        return batch

    def get_update_fns(self, step: int) -> list[UpdateFn]:
        if step < self.warm_start_steps:
            phase_start, updates = 0, list(self.warm_start_updates)
        else:
            uses_features = bool(self.config.feature_weight) and step >= self.first_feature_step
            phase_start, updates = (
                self.warm_start_steps,
                list(self.generator_updates[step < self.code_steps, uses_features]),
            )
            for interval, scheduled in self.schedule:
                updates += scheduled if interval and step % interval == 0 else []
        if step == self.warm_start_steps - 1:
            updates.append(self._reset_generator_moments)
        if self.config.optimizer == "soap" and is_basis_due(step - phase_start):
            updates.append(self._update_bases)
        return [*updates, self._update_ema_and_augmentation]

    def _reset_generator_moments(
        self, state: TrainState, _batch: Batch, _random: RandomStream
    ) -> tuple[TrainState, Scalars]:
        """The adversarial loss has gradients of another scale than the warm start's."""
        kept = ("weights", "basis")
        return {
            "g": {name: value if name.startswith(kept) else ops.zeros_like(value) for name, value in state["g"].items()}
        }, {}

    def _update_bases(self, state: TrainState, _batch: Batch, _random: RandomStream) -> tuple[TrainState, Scalars]:
        return {
            name: optimizer.update_bases(state[name])
            for name, optimizer in self.optimizers.items()
            if isinstance(optimizer, SOAP)
        }, {}

    def render_preview(self, state: TrainState) -> Tensor:
        return self._generate_ema(
            state, ops.convert_to_tensor(self.fixed_z[:PREVIEW_COUNT]), self.fixed_labels[:PREVIEW_COUNT]
        )

    def assign_weights(self, state: TrainState) -> None:
        super().assign_weights(state)
        self.generator.w_avg.assign(state["w_avg"])

    def _generate_ema(self, state: TrainState, z: Tensor, labels: Tensor) -> Tensor:
        with self.g.bind_vector(state["g_ema"]):
            return quantize_images(self.generator.synthesize_from_z(z, labels))

    def _update_ema_and_augmentation(
        self, state: TrainState, batch: Batch, _: RandomStream
    ) -> tuple[TrainState, Scalars]:
        config = self.config
        # A short fine-tuning would otherwise end with an average that is still mostly its parent.
        is_ramped = config.recipe == "short" or not config.init_from
        half_life, update_count = config.ema_kimg * 1000 / config.batch, batch["step"] if is_ramped else None
        ramp = FINE_TUNING_EMA_RAMP if config.init_from else RAMP
        changes = {"g_ema": update_ema(state["g_ema"], state["g"]["weights"], half_life, update_count, ramp)}
        if config.augment == "none":
            return changes, {}
        speed = config.batch / config.ada_kimg / 1000
        strength = {"augment": adapt_strength(state["augment"], state["confidence"], speed)}
        return changes | strength, strength
