"""Fetching, cropping and preprocessing of datasets."""
