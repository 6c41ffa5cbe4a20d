"""A DVC project: validation, fingerprints, creation and upgrade."""
