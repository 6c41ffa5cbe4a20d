"""StyleGAN2's two regularizers."""

from collections.abc import Callable

from ganline.backend.interface import Tensor, compute_gradient, ops
from ganline.models.stylegan2.networks import Generator


def compute_path_lengths(generator: Generator, w_plus: Tensor, direction: Tensor, noise: list[Tensor] | None) -> Tensor:
    """For each image, the norm of the gradient of its component along `direction` with respect to its latent."""
    gradients, _ = compute_gradient(lambda w: (generator(w, noise=noise) * direction, None), w_plus)
    return ops.sqrt(ops.mean(ops.sum(ops.square(gradients), axis=2), axis=1))


def compute_r1_norms(compute_logits: Callable[[Tensor], Tensor], images: Tensor) -> Tensor:
    """For each image, the squared norm of its logit's gradient."""
    gradients, _ = compute_gradient(lambda x: (compute_logits(x), None), images)
    return ops.sum(ops.square(gradients), axis=(1, 2, 3))
