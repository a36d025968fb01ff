# Fedoruk, Klimaszewski, Ogonowski and Możdżonek (2023), arXiv 2304.09067.
# raybench sweep fedoruk-2023 --data COVID-19_Radiography_Dataset
data:
  size: 128
  view: crop
  colour: false
  split: {val: 150, test: 100}
  marks: {source: detect, test: 200}
sources:
  copies: {kind: duplicate}
  classical:
    kind: classical
    interpolation: bilinear
    geometry: {grid: [0, 5, 10]}
    zoom: {grid: [10, 15, 20]}
    brightness: {grid: [30, 40, 50]}
  stylegan: &stylegan {kind: stylegan2-ada, kimg: 876, patience: 3, gamma: 1.024, ada_kimg: 500}
  stylegan-all: {<<: *stylegan, classes: all}  # it also learns the largest class, which needs no images
scenarios:
  none: {}
  balanced: {add: {copies: balance}}
  classical: {add: {classical: balance}, against: [none, balanced]}
  gan: {add: {stylegan: balance}, against: [none, balanced]}
  gan-all: {add: {stylegan-all: balance}, against: [gan]}
models:
  - efficientnet_b0
  - {name: inception_v3, optimizer: rmsprop}
train:
  epochs: 25
  batch_size: 32
  lr: 0.001
  head: fedoruk
  effort: per-scenario
  optimizer: adam
  schedule: constant
  label_smoothing: 0
  keep: best
  head_init: random
search: {halving: false}
quality: {features: pytorch-fid, similarity: 300}
saliency: gradient
seeds: 5
metric: accuracy
