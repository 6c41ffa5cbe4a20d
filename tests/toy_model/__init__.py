"""A whole model in one package: it fills every image with the mean colour of its training images."""
