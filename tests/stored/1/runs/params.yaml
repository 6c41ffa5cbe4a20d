stylegan2:
  old: {"batch": 2, "precision": "float32", "score_samples": 0, "dataset": "set", "init_from": "data/none", "channel_base": 32, "channel_max": 4, "w_dim": 4, "path_length_weight": 0, "r1_gamma": 0, "augment": "none", "kimg": 0.008}
cartoongan:
  old: {"batch": 2, "precision": "float32", "score_samples": 0, "photos": "set", "cartoons": "set", "smoothed": "smoothed", "init_kimg": 0, "width": 2, "blocks": 1, "vgg_layer": "conv1_1", "decay": 0, "kimg": 0.008}
stargan:
  old: {"batch": 2, "precision": "float32", "score_samples": 0, "dataset": "set", "width": 2, "blocks": 1, "decay": 0, "kimg": 0.008}
