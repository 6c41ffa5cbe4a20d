"""Building a dataset from source files."""
