"""CycleGAN (Zhu et al., 2017), a baseline for CartoonGAN and MS-StarGAN."""
