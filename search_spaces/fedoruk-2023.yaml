# Fedoruk, Klimaszewski, Ogonowski and Możdżonek (2023), arXiv 2304.09067.
# raybench sweep fedoruk-2023 --data COVID-19_Radiography_Dataset
data:
  size: 128
  view: crop
  colour: false
  split: {val: 150, test: 100}
sources:
  copies: {kind: duplicate}
  classical:
    kind: classical
    geometry: {grid: [0, 5, 10]}
    zoom: {grid: [10, 15, 20]}
    brightness: {grid: [30, 40, 50]}
  stylegan: {kind: stylegan2-ada, kimg: 876, gamma: 1.024, ada_kimg: 500}
scenarios:
  none: {}
  balanced: {add: {copies: balance}}
  classical: {add: {classical: balance}, against: [none, balanced]}
  gan: {add: {stylegan: balance}, against: [none, balanced]}
models:
  - efficientnet_b0
  - {name: inception_v3, optimizer: rmsprop}
train: {epochs: 25, batch_size: 32, lr: 0.001, head: fedoruk, effort: per-scenario}
search: {halving: false}
quality: {features: pytorch-fid}
seeds: 5
metric: accuracy
