"""Layers, tensor operations and losses."""
