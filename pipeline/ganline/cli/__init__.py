"""The `ganline` command."""
