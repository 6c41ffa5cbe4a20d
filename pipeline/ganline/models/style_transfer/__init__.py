"""Neural style transfer (Gatys et al., 2016), a baseline for CartoonGAN."""
