"""StarGAN (Choi et al., 2018) and MS-StarGAN."""
