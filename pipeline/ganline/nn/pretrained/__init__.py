"""Pretrained feature networks."""
