"""Metrics of two sets of (n, feature_dim) features. Memory grows with n, never with n²."""

from collections.abc import Iterator

import numpy as np

from ganline.metrics.mmd import compute_mmd

CHUNK_SIZE = 2048
NEIGHBOR_RANK = 3


def _iterate_chunks(rows: np.ndarray, size: int = CHUNK_SIZE) -> Iterator[np.ndarray]:
    return (rows[start : start + size] for start in range(0, len(rows), size))


def _compute_mean_and_root(features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean, and a matrix R such that RᵀR is the covariance."""
    count, feature_dim = features.shape
    mean = features.mean(axis=0, dtype=np.float64)
    if count <= feature_dim:
        return mean, (features - mean) / np.sqrt(count - 1)
    centered = (chunk - mean for chunk in _iterate_chunks(features))
    values, vectors = np.linalg.eigh(sum(chunk.T @ chunk for chunk in centered) / (count - 1))
    return mean, np.sqrt(values.clip(0))[:, None] * vectors.T


def compute_fid(first: np.ndarray, second: np.ndarray) -> float:
    """The trace of √(Σ₁Σ₂) is the sum of R₁R₂ᵀ's singular values: always real, and fast for small sets."""
    (mean_1, root_1), (mean_2, root_2) = _compute_mean_and_root(first), _compute_mean_and_root(second)
    root_trace = np.linalg.svd(root_1 @ root_2.T, compute_uv=False).sum()
    distance = np.square(mean_1 - mean_2).sum() + np.square(root_1).sum() + np.square(root_2).sum() - 2 * root_trace
    return max(0.0, round(float(distance), 6))


def _iterate_squared_distances(rows: np.ndarray, columns: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the distance matrix in chunks of rows."""
    norms = np.einsum("ij,ij->i", columns, columns)
    for chunk in _iterate_chunks(rows, max(CHUNK_SIZE * 4096 // len(columns), 1)):
        yield np.einsum("ij,ij->i", chunk, chunk)[:, None] - 2 * chunk @ columns.T + norms


def _compute_covered_fraction(points: np.ndarray, centers: np.ndarray) -> float:
    """Return the fraction of `points` that are as near to some center as that center's third neighbor is."""
    rank = min(NEIGHBOR_RANK, len(centers) - 1)  # rank 0 is the center itself
    radii = np.concatenate(
        [np.partition(chunk, rank)[:, rank].copy() for chunk in _iterate_squared_distances(centers, centers)]
    )
    is_covered = [(chunk <= radii).any(axis=1) for chunk in _iterate_squared_distances(points, centers)]
    return float(np.concatenate(is_covered).mean())


def compute_precision_recall(real: np.ndarray, generated: np.ndarray) -> tuple[float, float]:
    """Return the improved precision and recall of Kynkäänniemi et al. (2019)."""
    return _compute_covered_fraction(generated, real), _compute_covered_fraction(real, generated)


def compute_unchanged_metrics(reference: np.ndarray, inputs: np.ndarray) -> dict[str, float]:
    """Return the metrics of the identity function, the baseline of a translation model."""
    return {
        "kid_unchanged": compute_mmd(reference, inputs)[0],
        "fid_unchanged": compute_fid(reference, inputs),
        "recall_unchanged": _compute_covered_fraction(reference, inputs),
    }


def compute_inception_score(features: np.ndarray, kernel: np.ndarray, bias: np.ndarray | float) -> float:
    """Return the score of the whole set. `kernel`, (feature_dim, class_count), and `bias` give the logits."""
    negative_entropy, marginal = 0.0, np.zeros(kernel.shape[1])
    for chunk in _iterate_chunks(features):
        logits = (chunk @ kernel + bias).astype(np.float64)
        log_probabilities = logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)
        negative_entropy += (np.exp(log_probabilities) * log_probabilities).sum() / len(features)
        marginal += np.exp(log_probabilities).sum(axis=0) / len(features)
    return float(np.exp(negative_entropy - (marginal * np.log(marginal + 1e-300)).sum()))
