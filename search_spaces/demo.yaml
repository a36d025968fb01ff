# Every stage of a study, on synthetic chest phantoms: a few minutes on two cores, and no download.
data:
  path: <phantoms>
  size: 32
  view: crop
  split: {val: 30, test: 115}  # leaves 20 effusions to learn from, beside 350 clear chests
  group: 'patient(\d+)'
sources:
  copies: {kind: duplicate}
  classical:
    kind: classical
    geometry: {grid: [0, 5, 10]}
    zoom: {grid: [10, 15, 20]}
    brightness: {grid: [30, 40, 50]}
  stylegan:
    kind: stylegan2-ada
    kimg: 15
    snapshots: 5
    batch_size: 8
    width: 256
    max_width: 32
    latent: 32
    lr: 0.01
    gamma: 0.2
scenarios:
  none: {}
  balanced: {add: {copies: balance}}
  classical: {add: {classical: balance}, against: [none, balanced]}
  gan: {add: {stylegan: balance}, against: [none, balanced]}
models: [{name: tiny_cnn, weights: none}]
train: {epochs: 9, min_steps: 200, lr: 0.003}
seeds: 5
quality:
  features: {name: tiny_cnn, weights: none}
  samples: 300
