# The graph. To add or change a run, edit params.yaml: each stage here loops over one section of it.
# A stage learns its run's name from DVC_STAGE. It depends on its inputs and on its fingerprint, in which `check`
# records the numerical code that the stage runs and the local files that DVC does not see.
stages:
  # Every stage depends on this one, so an error here stops a repro before any output is deleted.
  check:
    cmd: python -m stages.check
    always_changed: true
    outs:
      - .fingerprints: {cache: false, persist: true}

  fetch:
    foreach: ${fetch}
    do:
      cmd: python -m stages.fetch
      params: ["fetch.${key}"]
      deps: [".fingerprints/fetch/${key}"]
      outs: ["data/raw/${key}"]

  crop:
    foreach: ${datasets}
    do:
      cmd: python -m stages.crop
      params: ["datasets.${key}"]
      deps: [".fingerprints/crop/${key}", "${item.path}"]
      outs: ["data/sets/${key}", "results/data/${key}"]

  smooth_edges:
    foreach: ${edges}
    do:
      cmd: python -m stages.smooth_edges
      params: ["edges.${key}"]
      deps: [".fingerprints/smooth_edges/${key}", "${item.dataset}"]
      outs: ["data/edges/${key}"]

  flatten_photos:
    foreach: ${flattened}
    do:
      cmd: python -m stages.flatten_photos
      params: ["flattened.${key}"]
      deps: [".fingerprints/flatten_photos/${key}", "${item.dataset}"]
      outs: ["data/flattened/${key}"]

  train_stylegan2:
    foreach: ${stylegan2}
    do:
      cmd: python -m stages.train_stylegan2
      params: ["stylegan2.${key}"]
      deps: [".fingerprints/train_stylegan2/${key}", "${item.dataset}", "${item.init_from}"]
      outs: ["models/stylegan2/${key}", "results/history/stylegan2/${key}/progress.png"]
      plots:
        - results/history/stylegan2/${key}/history.csv: {x: kimg, y: discriminator}

  train_cartoongan:
    foreach: ${cartoongan}
    do:
      cmd: python -m stages.train_cartoongan
      params: ["cartoongan.${key}"]
      deps: [".fingerprints/train_cartoongan/${key}", "${item.photos}", "${item.cartoons}", "${item.smoothed}", "${item.flattened}"]
      outs: ["models/cartoongan/${key}", "results/history/cartoongan/${key}/progress.png"]
      plots:
        - results/history/cartoongan/${key}/history.csv: {x: kimg, y: discriminator}

  train_baselines:
    foreach: ${baselines}
    do:
      cmd: python -m stages.train_baselines
      params: ["baselines.${key}"]
      deps: [".fingerprints/train_baselines/${key}", "${item.source}", "${item.target}"]
      outs: ["models/baselines/${key}", "results/history/baselines/${key}/progress.png"]
      plots:
        - results/history/baselines/${key}/history.csv: {x: kimg}

  train_stargan:
    foreach: ${stargan}
    do:
      cmd: python -m stages.train_stargan
      params: ["stargan.${key}"]
      deps: [".fingerprints/train_stargan/${key}", "${item.dataset}"]
      outs: ["models/stargan/${key}", "results/history/stargan/${key}/progress.png"]
      plots:
        - results/history/stargan/${key}/history.csv: {x: kimg, y: discriminator}

  sample_pairs:
    foreach: ${pairs}
    do:
      cmd: python -m stages.sample_pairs
      params: ["pairs.${key}"]
      deps: [".fingerprints/sample_pairs/${key}", "${item.generator}"]
      outs: ["data/pairs/${key}"]

  train_encoder:
    foreach: ${encoder}
    do:
      cmd: python -m stages.train_encoder
      params: ["encoder.${key}"]
      deps: [".fingerprints/train_encoder/${key}", "${item.pairs}", "${item.generator}"]
      outs: ["models/encoder/${key}", "results/history/encoder/${key}/progress.png"]
      plots:
        - results/history/encoder/${key}/history.csv: {x: kimg, y: latent_error}

  project:
    foreach: ${project}
    do:
      cmd: python -m stages.project
      params: ["project.${key}"]
      deps: [".fingerprints/project/${key}", "${item.generator}", "${item.encoder}", "${item.images}"]
      outs: ["results/projections/${key}", "results/metrics/project/${key}.json"]
      metrics: ["results/headlines/project/${key}.json"]

  evaluate_stylegan2:
    foreach: ${stylegan2}
    do:
      cmd: python -m stages.evaluate_stylegan2
      params: ["evaluate"]
      deps: [".fingerprints/evaluate_stylegan2/${key}", "models/stylegan2/${key}", "${item.dataset}"]
      outs: ["results/samples/stylegan2/${key}", "results/metrics/stylegan2/${key}.json"]
      metrics: ["results/headlines/stylegan2/${key}.json"]

  evaluate_cartoongan:
    foreach: ${cartoongan}
    do:
      cmd: python -m stages.evaluate_cartoongan
      params: ["evaluate"]
      deps: [".fingerprints/evaluate_cartoongan/${key}", "models/cartoongan/${key}", "${item.photos}", "${item.cartoons}"]
      outs: ["results/samples/cartoongan/${key}", "results/metrics/cartoongan/${key}.json"]
      metrics: ["results/headlines/cartoongan/${key}.json"]

  evaluate_baselines:
    foreach: ${baselines}
    do:
      cmd: python -m stages.evaluate_baselines
      params: ["evaluate"]
      deps: [".fingerprints/evaluate_baselines/${key}", "models/baselines/${key}", "${item.source}", "${item.target}"]
      outs: ["results/samples/baselines/${key}", "results/metrics/baselines/${key}.json"]
      metrics: ["results/headlines/baselines/${key}.json"]

  evaluate_stargan:
    foreach: ${stargan}
    do:
      cmd: python -m stages.evaluate_stargan
      params: ["evaluate"]
      deps: [".fingerprints/evaluate_stargan/${key}", "models/stargan/${key}", "${item.dataset}"]
      outs: ["results/samples/stargan/${key}", "results/metrics/stargan/${key}.json"]
      metrics: ["results/headlines/stargan/${key}.json"]

  report:
    cmd: python -m stages.report
    params: [datasets, stylegan2, cartoongan, baselines, stargan, encoder, project]
    deps: [.fingerprints/report, results/data, results/history, results/metrics, results/samples, results/projections]
    outs: [results/report]
