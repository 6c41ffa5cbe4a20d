"""GAN inversion and latent editing."""
