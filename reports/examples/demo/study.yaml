name: demo
plugins: []
data:
  columns: {}
  label: null
  classes: {}
  where: {}
  join: []
  path: <phantoms>
  subgroups: []
  size: 32
  view: crop
  colour: false
  window: fitted
  pad: false
  split:
    val: 30.0
    test: 115.0
    seed: 0
    reshuffle: false
    folds: null
    replicates: 1
  group: patient(\d+)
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
    kimg: 15.0
    batch_size: 8
    snapshots: 5
    patience: null
    classes:
    - consolidation
    - effusion
    - nodules
    workers: 1
    seed: 0
    replicates: 1
    resolution: 32
    width: 256
    max_width: 32
    latent: 32
    lr: 0.01
    gamma: 0.2
    ada_target: 0.6
    ada_kimg: 9.0
    average_kimg: 10.0
scenarios:
  none:
    add: {}
    real: true
    transform: null
    train: {}
    view: crop
    fraction: 1.0
    against: []
    seed_offset: 0
  balanced:
    add:
      copies: balance
    real: true
    transform: null
    train: {}
    view: crop
    fraction: 1.0
    against:
    - none
    seed_offset: 0
  classical:
    add:
      classical: balance
    real: true
    transform: null
    train: {}
    view: crop
    fraction: 1.0
    against:
    - none
    - balanced
    seed_offset: 0
  gan:
    add:
      stylegan: balance
    real: true
    transform: null
    train: {}
    view: crop
    fraction: 1.0
    against:
    - none
    - balanced
    seed_offset: 0
fractions: []
models:
- name: tiny_cnn
  weights: none
  label: null
train:
  epochs: 9
  batch_size: 32
  lr: 0.003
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
seeds: 5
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
    name: tiny_cnn
    weights: none
    size: null
  samples: 300
  similarity: 300
saliency: gradient
gpu:
  graphs: null
  half: null
  share: null
tracking: []
