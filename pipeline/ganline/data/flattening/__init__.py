"""Flattening photos into regions of constant colour."""
