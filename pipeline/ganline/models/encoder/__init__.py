"""The encoder that initializes a projection."""
