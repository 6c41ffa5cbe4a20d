"""Edge smoothing of cartoons."""
