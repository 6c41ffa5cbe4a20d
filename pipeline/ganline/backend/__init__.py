"""The backend interface over TensorFlow and JAX."""
