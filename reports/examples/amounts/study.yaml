name: amounts
plugins: []
data:
  columns: {}
  label: null
  classes: {}
  where: {}
  join: []
  path: breastmnist.npz
  subgroups: []
  size: 96
  view: full
  colour: false
  window: fitted
  pad: false
  split:
    val: 0.15
    test: 0.2
    seed: 0
    reshuffle: false
    folds: null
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
  diffusion:
    kind: diffusion
    kimg: 60.0
    batch_size: 16
    snapshots: 3
    patience: null
    classes:
    - '0'
    - '1'
    workers: 1
    seed: 0
    replicates: each
    lr: 0.0015
    resolution: 32
    patch: 2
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
  dose:
    add:
      diffusion:
        grid:
        - 0.25x
        - 1x
        - 2x
    real: true
    transform: null
    train: {}
    view: full
    fraction: 1.0
    against:
    - none
    seed_offset: 0
  alone:
    add:
      diffusion: '400'
    real: false
    transform: null
    train: {}
    view: full
    fraction: 1.0
    against:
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
