"""CartoonGAN's training updates: reconstruction first, then the adversarial game."""

import numpy as np

from ganline.backend.interface import (
    RandomStream,
    Tensor,
    compile_function,
    compute_gradient,
    compute_vjp,
    map_in_batches,
    ops,
    to_numpy,
)
from ganline.metrics.proxy_kid import ProxyKID
from ganline.models.cartoongan import losses
from ganline.models.cartoongan.batches import BatchSampler
from ganline.models.cartoongan.config import CROP_MARGIN, RESNET_STAGES, CartoonGANConfig
from ganline.models.cartoongan.networks import Discriminators, create_generator
from ganline.models.cartoongan.outlines import add_outlines
from ganline.nn.block import Block
from ganline.nn.functional import average_pool, convert_to_grey, convert_to_rgb, normalize_images, quantize_images
from ganline.nn.losses import compute_adversarial_loss
from ganline.nn.pretrained.resnet import ResNet
from ganline.nn.pretrained.vgg import VGG
from ganline.nn.pretrained.weights import Weights
from ganline.training.adam import Adam, compute_linear_decay
from ganline.training.batches import select_preview_indices
from ganline.training.checkpoints import TrainState
from ganline.training.config import count_steps
from ganline.training.ema import update_ema
from ganline.training.trainer import NARROW_WIDTH, Batch, GANTrainer, Scalars, UpdateFn

STATISTICS_BATCHES = 12
Tensors = dict[str, Tensor]


class CartoonGANTrainer(GANTrainer[CartoonGANConfig]):
    def __init__(self, config: CartoonGANConfig) -> None:
        super().__init__(config, is_narrow=config.width <= NARROW_WIDTH)
        self.set_networks(
            create_generator(**self.architecture["generator"], dtype=self.dtype),
            Discriminators(**self.architecture["discriminator"], dtype=self.dtype),
        )
        self.adam = Adam(config.learning_rate, 0.5, config.beta2)
        self.batch_size, self.init_steps = config.batch, count_steps(config.init_kimg, config.batch)
        self.step_count = self.init_steps + count_steps(config.kimg, config.batch)
        self.pixels = {role: dataset.read("train").pixels for role, dataset in self.datasets.items()}
        self.sampler = BatchSampler(config, self.pixels, config.get_crop_size(self.inputs))
        self.frozen: list[Block] = []
        if config.needs_vgg:
            self.vgg = VGG(Weights(config.vgg, config.weights), config.vgg_layer, dtype=self.dtype)
            self.frozen.append(self.vgg)
        if config.uses_features("resnet18"):
            self._load_resnet()
        if config.score_samples:
            proxy, stylize = (ProxyKID(config.score_samples, config.score_weights), compile_function(self._stylize_ema))
            measure = proxy.make_distance_fn(proxy.subsample_rows(self.pixels["cartoons"]))
            photos = proxy.subsample_rows(self.pixels["photos"])
            self.compute_score = lambda state: measure(
                map_in_batches(lambda images: stylize(state, images), config.batch, photos)
            )

    def _load_resnet(self) -> None:
        """Also measure each feature's mean and scale on the cartoons, so that the heads see unit inputs."""
        self.resnet = ResNet("resnet18", dtype=self.dtype)
        self.resnet.load(Weights("resnet18", self.config.resnet_weights))
        self.frozen.append(self.resnet)
        cartoons = np.concatenate([self.get_batch(step)["cartoons"] for step in range(STATISTICS_BATCHES)])
        compute_maps = compile_function(
            lambda pixels: self._compute_resnet_maps(normalize_images(pixels)), [self.resnet]
        )
        self.feature_statistics = [
            (x.mean((0, 1, 2)), 1 / (x.std((0, 1, 2)) + 0.1 * x.std() + 1e-8)) for x in to_numpy(compute_maps(cartoons))
        ]

    def init_state(self) -> TrainState:
        g = self.g.get_vector()
        return {"g": self.adam.init_state(g), "g_ema": g, "d": self.adam.init_state(self.d.get_vector())}

    def get_batch(self, step: int) -> Batch:
        return self.sampler.sample_batch(step)

    def get_update_fns(self, step: int) -> list[UpdateFn]:
        return [self._update_reconstruction if step < self.init_steps else self._update_adversarially]

    def render_preview(self, state: TrainState) -> Tensor:
        photos = self.pixels["photos"]
        return self._stylize_ema(state, photos[select_preview_indices(len(photos))])

    def _stylize_ema(self, state: TrainState, photos: Tensor) -> Tensor:
        size = photos.shape[1] // 4 * 4
        with self.g.bind_vector(state["g_ema"]):
            return quantize_images(self.generator(convert_to_rgb(normalize_images(photos[:, :size, :size]))))

    def _trim_margin(self, images: Tensor) -> Tensor:
        return images[:, CROP_MARGIN:-CROP_MARGIN, CROP_MARGIN:-CROP_MARGIN] if self.config.crop_size else images

    def _generate_colours(self, weights: Tensor, photos: Tensor) -> Tensor:
        """The generator's output before any outlines, which the target does not have."""
        function = self.generator.compute_colours if self.config.generator == "dilated" else self.generator
        with self.g.bind_vector(weights):
            return self._trim_margin(function(photos))

    def _get_photos_and_targets(self, batch: Batch) -> list[Tensor]:
        return [self._trim_margin(normalize_images(batch[name])) for name in ("photos", "targets")]

    def _compute_vgg_features(self, images: Tensor) -> Tensor:
        return ops.cast(self.vgg(images)[self.config.vgg_layer], "float32")

    def _compute_resnet_maps(self, images: Tensor) -> list[Tensor]:
        return self.resnet.compute_feature_maps(convert_to_grey(images), RESNET_STAGES)

    def _extract_features(self, images: Tensor, with_vgg: bool) -> Tensors:
        """The images, and what the frozen networks make of them."""
        features = {"pixels": images} | ({"vgg": self._compute_vgg_features(images)} if with_vgg else {})
        if self.config.uses_features("resnet18"):
            maps = zip(self._compute_resnet_maps(images), self.feature_statistics, strict=True)
            features |= {f"stage{index}": (x - mean) * scale for index, (x, (mean, scale)) in enumerate(maps)}
        return features

    def _compute_adversarial_loss(self, discriminator: Block, real: Tensor, *fakes: Tensor) -> Tensor:
        """The second of `fakes`, if there is one, is the smoothed cartoons."""
        logits = ops.split(discriminator(ops.concatenate([real, *fakes])), 1 + len(fakes))
        terms = (compute_adversarial_loss(self.config.loss, part, real=not index) for index, part in enumerate(logits))
        return sum(weight * term for weight, term in zip((1, 1, self.config.edge_weight), terms, strict=False))

    def _compute_feature_loss(self, photo_features: Tensor, *batches: Tensors) -> Tensor:
        """The feature discriminators' mean loss. The first of `batches` counts as real."""
        if self.config.feature_network == "vgg":
            inputs = (ops.relu(batch["vgg"]) / ops.mean(ops.abs(photo_features)) for batch in batches)
            return self._compute_adversarial_loss(self.discriminator.of_features, *inputs)
        return sum(
            self._compute_adversarial_loss(head, *(batch[f"stage{index}"] for batch in batches)) / RESNET_STAGES
            for index, head in enumerate(self.discriminator.of_stages)
        )

    def _update_reconstruction(self, state: TrainState, batch: Batch, _: RandomStream) -> tuple[TrainState, Scalars]:
        config, (photos, targets) = self.config, self._get_photos_and_targets(batch)
        photo_features = self._compute_vgg_features(photos) if config.init_loss == "content" else None

        def compute_loss(weights: Tensor) -> tuple[Tensor, Tensor]:
            colours = self._generate_colours(weights, normalize_images(batch["photos"]))
            if config.init_loss == "pixel":
                loss = losses.compute_l1(colours - targets)
            else:
                loss = losses.compute_content_loss(
                    self._compute_vgg_features(colours), photo_features, config.content_norm
                )
            return loss, loss

        gradient, loss = compute_gradient(compute_loss, state["g"]["weights"])
        g = self.adam.apply_gradient(state["g"], gradient, config.init_rate_factor)
        return {"g": g, "g_ema": g["weights"]}, {config.init_loss: loss}

    def _compute_photo_terms(self, generated: Tensors, batch: Batch, photo_features: Tensor) -> Scalars:
        """The losses that tie the results to their photos, by the name of their weight."""
        config, (photos, targets) = self.config, self._get_photos_and_targets(batch)
        colours = generated.get("colours", generated["pixels"])
        functions = {
            "content": lambda: losses.compute_content_loss(generated["vgg"], photo_features, config.content_norm),
            "colour": lambda: losses.compute_l1(average_pool(colours - targets, 4)),
            "pixel": lambda: losses.compute_l1(colours - targets),
            "chroma": lambda: losses.compute_chroma_loss(colours - targets),
            "structure": lambda: losses.compute_structure_loss(colours, photos),
            "sparsity": lambda: losses.compute_sparsity_loss(colours),
        }
        return {name: function() for name, function in functions.items() if getattr(config, f"{name}_weight")}

    def _update_adversarially(self, state: TrainState, batch: Batch, _: RandomStream) -> tuple[TrainState, Scalars]:
        config, pixel_discriminator = self.config, self.discriminator.of_pixels
        photo_features = (
            self._compute_vgg_features(self._get_photos_and_targets(batch)[0]) if config.needs_vgg else None
        )
        cartoons = self._extract_features(normalize_images(batch["cartoons"]), config.uses_features("vgg"))
        rate = compute_linear_decay(batch["step"] - self.init_steps, self.step_count - self.init_steps, config.decay)

        def generate_fakes(weights: Tensor) -> tuple[Tensors, None]:
            colours = self._generate_colours(weights, normalize_images(batch["photos"]))
            if config.generator != "dilated" or not config.outline_strength:
                return self._extract_features(colours, config.needs_vgg), None  # a tensor listed twice counts twice
            fakes = add_outlines(colours, self._get_photos_and_targets(batch)[0], config.outline_strength)
            return self._extract_features(fakes, config.needs_vgg) | {"colours": colours}, None

        # The discriminators' update does not change the generator, so one forward pass serves both updates.
        generated, vjp_fn = compute_vjp(generate_fakes, state["g"]["weights"])[:2]

        def compute_discriminator_loss(weights: Tensor) -> tuple[Tensor, Scalars]:
            fakes = [generated["pixels"], *[normalize_images(batch["smoothed"])] * config.edge_loss]
            with self.d.bind_vector(weights):
                terms = {
                    "discriminator": self._compute_adversarial_loss(pixel_discriminator, cartoons["pixels"], *fakes)
                }
                if config.feature_weight:
                    terms["feature_discriminator"] = self._compute_feature_loss(photo_features, cartoons, generated)
            return sum(terms.values()), terms

        gradient, d_scalars = compute_gradient(compute_discriminator_loss, state["d"]["weights"])
        d = self.adam.apply_gradient(state["d"], gradient, rate * config.discriminator_rate_factor)

        def compute_generator_loss(generated: Tensors) -> tuple[Tensor, Scalars]:
            with self.d.bind_vector(d["weights"]):
                style = config.adversarial_weight * self._compute_adversarial_loss(
                    pixel_discriminator, generated["pixels"]
                )
                if config.feature_weight:
                    style += config.feature_weight * self._compute_feature_loss(photo_features, generated)
            terms = self._compute_photo_terms(generated, batch, photo_features)
            total = sum((getattr(config, f"{name}_weight") * term for name, term in terms.items()), style)
            return total, {"generator": style} | terms

        gradients, g_scalars = compute_gradient(compute_generator_loss, generated)
        g = self.adam.apply_gradient(state["g"], vjp_fn(gradients), rate)
        g_ema = update_ema(state["g_ema"], g["weights"], config.ema_kimg * 1000 / config.batch, batch["step"])
        return {"g": g, "g_ema": g_ema, "d": d}, g_scalars | d_scalars
