"""The registry, and one package for each kind of model."""
