"""What CycleGAN and DiscoGAN share: a generator and a discriminator for each of two unpaired domains."""
