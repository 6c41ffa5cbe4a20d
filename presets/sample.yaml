# The sample preset: every stage on 2 CPU cores, with no account or key. Its networks are narrow and its
# images small; docs/performance.md has its cost and metrics, and docs/settings.md has every setting.
# Each section maps a run's name to its settings. Add an entry for another run, or write {} for none.

# Where work runs. Changing it reruns nothing, and an untracked params.local.yaml may override it.
runtime:
  backend: tensorflow
  device: auto
  workers: auto
  beam: {runner: local}
  checkpoints: .checkpoints

fetch:  # -> data/raw/NAME
  faces: {source: sample, name: faces, count: 2000}
  expressions: {source: sample, name: expressions, count: 400}
  photos: {source: sample, name: photos}
  film: {source: sample, name: film}

datasets:  # -> data/sets/NAME; `path` may be your own directory or archive
  faces: {path: data/raw/faces, layout: images, size: 32}
  expressions: {path: data/raw/expressions, layout: labelled, size: 48}
  photos: {path: data/raw/photos, layout: images, size: 256, crops: 6, window: [0.7, 1.0]}
  film: {path: data/raw/film, layout: film, size: 256, crops: 6, window: [0.9, 1.0], holdout: 0.2}

edges:  # -> data/edges/NAME
  film: {dataset: data/sets/film}

flattened:  # -> data/flattened/NAME
  photos: {dataset: data/sets/photos}

stylegan2:  # -> models/stylegan2/NAME
  faces:
    dataset: data/sets/faces
    init_from: data/none
    kimg: 20
    feature_weight: 0.04  # with the next line: more varied faces than by default, and slightly softer ones
    code_kimg: 20

cartoongan:  # -> models/cartoongan/NAME
  film:
    photos: data/sets/photos
    cartoons: data/sets/film
    smoothed: data/edges/film
    flattened: data/flattened/photos
    kimg: 8

baselines: {}  # -> models/baselines/NAME; CycleGAN and style transfer, to compare with CartoonGAN

stargan:  # -> models/stargan/NAME
  ms:
    dataset: data/sets/expressions
    kimg: 30
    batch: 16
    score_samples: 0  # keeps only the last weights, which halves the evaluation

pairs:  # -> data/pairs/NAME
  faces: {generator: models/stylegan2/faces, count: 6000}

encoder:  # -> models/encoder/NAME
  faces:
    pairs: data/pairs/faces
    generator: models/stylegan2/faces
    network: resnet18
    input_size: 64
    w_kimg: 6
    w_plus_kimg: 2

project:  # -> results/projections/NAME
  faces:
    generator: models/stylegan2/faces
    encoder: models/encoder/faces
    images: data/sets/faces
    split: test
    limit: 12

# -> results/metrics/KIND/NAME.json. Metrics with this network are not comparable with published figures.
evaluate: {network: inception-torchvision, samples: 200, classifier_kimg: 5}
