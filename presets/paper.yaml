# The published settings and the full datasets. docs/data.md explains each data setting.
#
# You supply:  FLICKR_API_KEY in the environment (or use the keyless photos of docs/data.md);
#              your own copies of the films, one directory for each style under data/raw/films/;
#              CK+, requested from its authors, in data/raw/ckplus/;
#              KAGGLE_API_TOKEN, if Kaggle asks for a key.
runtime: {backend: tensorflow, device: auto, workers: auto, beam: {runner: local}, checkpoints: .checkpoints}

fetch:
  # 21,551 faces at 64², no key.
  anime: {source: huggingface, dataset: huggan/anime-faces, include: [data.zip]}
  # 6,153 downloads of at most 1024 pixels. The CartoonGAN paper's own photos are not identified.
  photos: {source: flickr, text: landscape, count: 6153, uploaded_before: "2018-01-01"}
  # 35,887 faces at 48².
  fer2013: {source: kaggle, dataset: msambare/fer2013}

datasets:
  # The published run is at 128², but this source has only 64². With larger faces, set `size` and `min_size` to 128.
  anime: {path: data/raw/anime, layout: images, size: 64, min_size: 64, holdout: 0.01}
  # The paper trains on 5,402 of its 6,153 photos.
  photos: {path: data/raw/photos, layout: images, size: 256, min_size: 256, holdout: 0.122}
  # The paper has 4,573, 4,212, 3,617 and 2,302 key frames. Every frame of each film is decoded once.
  # Set skip_start_s and skip_end_s to your films' opening and credits.
  shinkai: {path: data/raw/films/shinkai, layout: film, size: 256, crops: 1, holdout: 0,
            film: {skip_start_s: 90, skip_end_s: 300}}
  hosoda: {path: data/raw/films/hosoda, layout: film, size: 256, crops: 1, holdout: 0,
           film: {skip_start_s: 90, skip_end_s: 300}}
  miyazaki: {path: data/raw/films/miyazaki, layout: film, size: 256, crops: 1, holdout: 0,
             film: {skip_start_s: 90, skip_end_s: 300}}
  paprika: {path: data/raw/films/paprika, layout: film, size: 256, crops: 1, holdout: 0,
            film: {skip_start_s: 90, skip_end_s: 300}}
  # The paper holds out 277 of 1,014 images; here whole subjects are held out. dlib's model is for
  # non-commercial use. Kaggle's copy of CK+ is cropped already: for it, remove `faces` and set size to 48.
  ckplus: {path: data/raw/ckplus, layout: ckplus, size: 128, channels: 1, faces: dlib, holdout: 0.273,
           classes: [anger, disgust, fear, happiness, sadness, surprise]}
  fer2013: {path: data/raw/fer2013, layout: fer2013, size: 48, channels: 1,
            classes: [anger, disgust, fear, happiness, sadness, surprise]}

edges:
  shinkai: {dataset: data/sets/shinkai}
  hosoda: {dataset: data/sets/hosoda}
  miyazaki: {dataset: data/sets/miyazaki}
  paprika: {dataset: data/sets/paprika}

flattened: {}

# None of the runs below has been run at this size. Their costs are given as images to train on.

stylegan2:
  # 127,000 updates of 32 images.
  anime: {dataset: data/sets/anime, init_from: data/none, recipe: long, kimg: 4064, batch: 32, mapping_layers: 8,
          augment: none}

cartoongan:
  # Each style: 10 content-only epochs of 5,402 photos, then 200 adversarial ones, the last 100 decaying.
  # content_weight multiplies a scale-free loss, so it is not the paper's 10: docs/cartoons.md says why.
  shinkai: &cartoongan
    {photos: data/sets/photos, cartoons: data/sets/shinkai, smoothed: data/edges/shinkai, flattened: data/none,
     recipe: vgg, init_kimg: 54, kimg: 1080, batch: 8, vgg: vgg19, vgg_layer: conv4_4,
     additive: false, upsample: transposed, colour_weight: 0, feature_weight: 0, ema_kimg: 0,
     content_weight: 3}
  hosoda: {<<: *cartoongan, cartoons: data/sets/hosoda, smoothed: data/edges/hosoda}
  miyazaki: {<<: *cartoongan, cartoons: data/sets/miyazaki, smoothed: data/edges/miyazaki}
  paprika: {<<: *cartoongan, cartoons: data/sets/paprika, smoothed: data/edges/paprika}

baselines:
  # The CartoonGAN paper's comparison for each style: CycleGAN with and without its identity loss (200 epochs of
  # 5,402 photos), and neural style transfer with the mean Gram matrices of the style's images.
  cyclegan-shinkai: {kind: cyclegan, source: data/sets/photos, target: data/sets/shinkai, kimg: 1080, identity_weight: 0}
  cyclegan-identity-shinkai: {kind: cyclegan, source: data/sets/photos, target: data/sets/shinkai, kimg: 1080}
  style-transfer-shinkai: {kind: style_transfer, source: data/sets/photos, target: data/sets/shinkai}
  cyclegan-hosoda: {kind: cyclegan, source: data/sets/photos, target: data/sets/hosoda, kimg: 1080, identity_weight: 0}
  cyclegan-identity-hosoda: {kind: cyclegan, source: data/sets/photos, target: data/sets/hosoda, kimg: 1080}
  style-transfer-hosoda: {kind: style_transfer, source: data/sets/photos, target: data/sets/hosoda}
  cyclegan-miyazaki: {kind: cyclegan, source: data/sets/photos, target: data/sets/miyazaki, kimg: 1080, identity_weight: 0}
  cyclegan-identity-miyazaki: {kind: cyclegan, source: data/sets/photos, target: data/sets/miyazaki, kimg: 1080}
  style-transfer-miyazaki: {kind: style_transfer, source: data/sets/photos, target: data/sets/miyazaki}
  cyclegan-paprika: {kind: cyclegan, source: data/sets/photos, target: data/sets/paprika, kimg: 1080, identity_weight: 0}
  cyclegan-identity-paprika: {kind: cyclegan, source: data/sets/photos, target: data/sets/paprika, kimg: 1080}
  style-transfer-paprika: {kind: style_transfer, source: data/sets/photos, target: data/sets/paprika}
  # The MS-StarGAN paper's comparison. A run learns one pair of classes: copy an entry for each further pair.
  cyclegan-ckplus: &pair
    {kind: cyclegan, source: data/sets/ckplus, target: data/sets/ckplus, source_class: sadness, target_class: happy}
  discogan-ckplus: {<<: *pair, kind: discogan}
  cyclegan-fer2013: &fer-pair {<<: *pair, source: data/sets/fer2013, target: data/sets/fer2013, source_class: sad}
  discogan-fer2013: {<<: *fer-pair, kind: discogan}

stargan:
  # MS-StarGAN: 80 epochs of 10,000 steps of 32 images, as its paper states them.
  ms-ckplus: &ms
    {dataset: data/sets/ckplus, recipe: long, kimg: 25600, batch: 32, class_weight: 10, balanced: false,
     additive: false, label_in_norms: false, judge_by_class: false, ema_kimg: 0}
  ms-fer2013: {<<: *ms, dataset: data/sets/fer2013}
  # StarGAN: 200,000 discriminator steps of 16 images.
  plain-ckplus: &plain
    {dataset: data/sets/ckplus, recipe: long, kimg: 3200, batch: 16, learning_rate: 1.0e-4, loss: wgan-gp,
     generator_every: 5, class_weight: 1, mode_seeking_weight: 0, separable: false, pooled_class_head: false,
     balanced: false, additive: false, label_in_norms: false, judge_by_class: false, ema_kimg: 0}
  plain-fer2013: {<<: *plain, dataset: data/sets/fer2013}

pairs:
  anime: {generator: models/stylegan2/anime, count: 50000}

encoder:
  # 200,000 pairs through ResNet-50 at 224².
  anime: {pairs: data/pairs/anime, generator: models/stylegan2/anime, network: resnet50}

project:
  # 100 steps for each of 32 held-out faces.
  anime: {generator: models/stylegan2/anime, encoder: models/encoder/anime, images: data/sets/anime,
          split: test, limit: 32}

# Up to 100,000 images through Inception for each model.
evaluate: {network: inception-2015, samples: 50000}
