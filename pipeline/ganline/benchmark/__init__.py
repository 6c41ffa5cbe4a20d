"""Checking and timing a host's training, with no dataset and no network."""
