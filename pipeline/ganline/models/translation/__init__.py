"""What the image-to-image models share."""
