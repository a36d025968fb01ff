name: default
plugins: []
data:
  columns: {}
  label: null
  classes: {}
  where: {}
  join: []
  path: covid-ct/labels.csv
  subgroups: []
  size: 96
  view: full
  colour: false
  window: fitted
  pad: false
  split:
    val: 0.1
    test: 0.2
    seed: 0
    reshuffle: false
    folds: 5
    replicates: 1
  group: null
  exclude: []
  unreadable: stop
  two_level: exclude
  external: {}
  marks: null
  segmenter:
    pairs: null
    encoder:
      name: resnet34
      weights: pretrained
    size: 128
    steps: 400
    batch_size: 4
    lr: 0.001
fit: false
sources:
  copies:
    kind: duplicate
  classical:
    kind: classical
    geometry:
      grid:
      - 0.0
      - 5.0
      - 10.0
    zoom:
      grid:
      - 10.0
      - 15.0
      - 20.0
    brightness:
      grid:
      - 30.0
      - 40.0
      - 50.0
    flip: null
    noise: null
    interpolation: bicubic
  stylegan:
    kind: stylegan2-ada
    kimg: 30.0
    batch_size: 8
    snapshots: 6
    patience: null
    classes:
    - COVID
    - NonCOVID
    workers: 1
    seed: 0
    replicates: each
    resolution: 64
    width: 512
    max_width: 48
    latent: 64
    lr: 0.008
    gamma: 0.5
    ada_target: 0.6
    ada_kimg: 18.0
    average_kimg: 10.0
  diffusion:
    kind: diffusion
    kimg: 60.0
    batch_size: 16
    snapshots: 3
    patience: null
    classes:
    - COVID
    - NonCOVID
    workers: 1
    seed: 0
    replicates: each
    lr: 0.0015
    resolution: 64
    patch: 4
    widths:
    - 32
    - 32
    - 64
    blocks: 1
    dropout: 0.0
    guidance: 1.5
    sampling_steps: 10
scenarios:
  none:
    add: {}
    real: true
    transform: null
    train: {}
    view: full
    fraction: 1.0
    against: []
    seed_offset: 0
  duplicates:
    add:
      copies: balance 2x
    real: true
    transform: null
    train: {}
    view: full
    fraction: 1.0
    against:
    - none
    seed_offset: 0
  classical:
    add:
      classical: balance 2x
    real: true
    transform: null
    train: {}
    view: full
    fraction: 1.0
    against:
    - duplicates
    - none
    seed_offset: 0
  online:
    add: {}
    real: true
    transform:
    - Affine:
        border_mode: 1
        interpolation: 2
        keep_ratio: true
        p: 0.5
        rotate:
        - -5
        - 5
        scale:
        - 1
        - 1.15
        translate_percent:
        - -0.05
        - 0.05
    - RandomBrightnessContrast:
        p: 0.5
    train: {}
    view: full
    fraction: 1.0
    against:
    - none
    seed_offset: 0
  gan:
    add:
      stylegan: balance 2x
    real: true
    transform: null
    train: {}
    view: full
    fraction: 1.0
    against:
    - duplicates
    - none
    seed_offset: 0
  diffusion:
    add:
      diffusion: balance 2x
    real: true
    transform: null
    train: {}
    view: full
    fraction: 1.0
    against:
    - duplicates
    - none
    seed_offset: 0
fractions: []
models:
- name: mobilenetv3_small_100
  weights: pretrained
  label: null
train:
  epochs: 10
  batch_size: 32
  lr: null
  optimizer: adamw
  weight_decay: 0.0
  schedule: cosine
  label_smoothing: 0.1
  keep: last
  freeze: false
  head_init: zero
  head: linear
  effort: equal
  min_steps: 200
  patience: null
  class_weights: null
  mixup: null
seeds: 3
metric: balanced_accuracy
positive: null
margin: 0.01
score_by: image
search:
  model: null
  epochs: null
  halving: true
  trials: null
  batch: 9
quality:
  features:
    name: inception_v3.tv_in1k
    weights: pretrained
    size: 96
  samples: 300
  similarity: 300
saliency: gradient
gpu:
  graphs: null
  half: null
  share: null
tracking: []
