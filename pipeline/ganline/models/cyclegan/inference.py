"""Inference with a trained CycleGAN."""

from ganline.models.cyclegan.networks import Generator
from ganline.models.two_domain.inference import TwoDomainStylizer


class CycleGAN(TwoDomainStylizer):
    """A trained CycleGAN, which translates images of any size from the source domain to the target."""

    kind, create_generator = "cyclegan", Generator
