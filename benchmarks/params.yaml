# What `python -m benchmarks` times. The translation GANs are set to what their peers compute.
fetch:
  faces: {source: sample, name: faces, count: 400}
  expressions: {source: sample, name: expressions, count: 60}
  photos: {source: sample, name: photos}

datasets:
  faces32: {path: data/raw/faces, size: 32}
  faces64: {path: data/raw/faces, size: 64}
  faces128: {path: data/raw/faces, size: 128}
  faces256: {path: data/raw/faces, size: 256}
  expressions32: {path: data/raw/expressions, layout: labelled, size: 32}
  expressions64: {path: data/raw/expressions, layout: labelled, size: 64}
  expressions128: {path: data/raw/expressions, layout: labelled, size: 128}
  photos64: {path: data/raw/photos, size: 64, crops: 8}
  photos128: {path: data/raw/photos, size: 128, crops: 8}
  photos256: {path: data/raw/photos, size: 256, crops: 8}

edges:
  photos64: {dataset: data/sets/photos64}
  photos128: {dataset: data/sets/photos128}
  photos256: {dataset: data/sets/photos256}

stylegan2:
  small: &style
    {recipe: long, dataset: data/sets/faces32, init_from: data/none, kimg: 0.5, batch: 8, channel_base: 1024, channel_max: 64,
     w_dim: 64, augment: none, score_samples: 0}
  small-ada: {<<: *style, augment: ada}
  large: &wide {<<: *style, dataset: data/sets/faces64, kimg: 0.25, batch: 16, channel_base: 4096, channel_max: 128}
  large-ada: {<<: *wide, augment: ada}
  # NVIDIA's recipe. A CPU only generates from it.
  gpu256: &full {recipe: long, dataset: data/sets/faces256, init_from: data/none, kimg: 0, augment: none, score_samples: 0}
  gpu256-ada: {<<: *full, augment: ada}
  gpu128: &half {<<: *full, dataset: data/sets/faces128}
  gpu128-ada: {<<: *half, augment: ada}

cartoongan:
  small: &cartoon
    {photos: data/sets/photos64, cartoons: data/sets/photos64, smoothed: data/edges/photos64, init_kimg: 0,
     flattened: data/none,
     kimg: 0.1, batch: 4, width: 16, blocks: 3, vgg_layer: conv4_3, additive: false, upsample: transposed,
     colour_weight: 0, feature_weight: 0, score_samples: 0}
  large:
    {<<: *cartoon, photos: data/sets/photos128, cartoons: data/sets/photos128, smoothed: data/edges/photos128,
     kimg: 0.016, width: 64, blocks: 8}
  gpu:
    {<<: *cartoon, photos: data/sets/photos256, cartoons: data/sets/photos256, smoothed: data/edges/photos256,
     batch: 8, width: 64, blocks: 8}

baselines:
  cyclegan: {kind: cyclegan, source: data/sets/photos128, target: data/sets/faces128}

stargan:
  small: &star
    {recipe: long, dataset: data/sets/expressions32, kimg: 1, batch: 16, width: 16, blocks: 3, loss: wgan-gp,
     generator_every: 5, mode_seeking_weight: 0, separable: false, pooled_class_head: false, additive: false,
     label_in_norms: false, judge_by_class: false, score_samples: 0}
  large: {<<: *star, dataset: data/sets/expressions64, kimg: 0.08, width: 64, blocks: 6}
  gpu: {<<: *star, dataset: data/sets/expressions128, width: 64, blocks: 6}

pairs:
  small: {generator: models/stylegan2/small, count: 2000}

encoder:
  small: {pairs: data/pairs/small, generator: models/stylegan2/small, network: resnet18, input_size: 64,
          w_kimg: 0.3, w_plus_kimg: 0.3}

project:
  small: {generator: models/stylegan2/small, encoder: models/encoder/small, images: data/sample/photos/test}

evaluate: {network: inception-torchvision, samples: 100, classifier_kimg: 2}
