"""Losses on a network's logits."""

from ganline.backend.interface import Tensor, ops


def compute_adversarial_loss(kind: str, logits: Tensor, real: bool) -> Tensor:
    """The mean loss of these logits, where the target is `real` or fake."""
    if kind == "least-squares":
        return ops.mean(ops.square(logits - float(real)))
    margin = -logits if real else logits
    return ops.mean(margin if kind == "wgan-gp" else ops.softplus(margin))


def compute_class_loss(logits: Tensor, labels: Tensor) -> Tensor:
    return -ops.mean(ops.sum(ops.one_hot(labels, logits.shape[1]) * ops.log_softmax(logits), axis=1))
