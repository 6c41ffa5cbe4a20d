"""Inference with a trained CartoonGAN generator."""

from ganline.models.cartoongan.networks import create_generator
from ganline.models.translation.inference import GeneratorStylizer


class CartoonGAN(GeneratorStylizer):
    """A trained CartoonGAN, which stylizes images of any size."""

    kind, create_generator = "cartoongan", staticmethod(create_generator)

    def get_training_size(self) -> int | None:
        """The paper's generator, which has instance norms, keeps its plain output by default."""
        return self.model.card["data"]["photos"]["size"] if self.tiled_generator.is_local else None
