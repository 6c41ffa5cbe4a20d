"""Inference with a trained DiscoGAN."""

from ganline.models.discogan.networks import Generator
from ganline.models.two_domain.inference import TwoDomainStylizer


class DiscoGAN(TwoDomainStylizer):
    """A trained DiscoGAN, which translates images of any size from the source domain to the target."""

    kind, create_generator = "discogan", Generator
