"""DiscoGAN (Kim et al., 2017), a baseline for MS-StarGAN."""
