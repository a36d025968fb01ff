# Loey, Manogaran and Khalifa (2020), Neural Computing and Applications.
# raybench sweep loey-2020 --data COVID-CT
data:
  size: 224
  colour: false
sources:
  classical: {kind: classical, geometry: 10, zoom: 20, brightness: 0, flip: 50, noise: 4, interpolation: bilinear}
  cgan: {kind: cgan}
scenarios:
  none: {}
  classical: {add: {classical: 11x}}
  cgan: {add: {cgan: 2000}}
  both: {add: {classical: 11x, cgan: 2000}, against: [none, classical]}
models: [alexnet, vgg16, vgg19, googlenet, resnet50]
train:
  epochs: 50
  patience: 5
  batch_size: 32
  lr: 0.001
  effort: per-scenario
  optimizer: adam
  schedule: constant
  label_smoothing: 0
  keep: best
  head_init: random
seeds: 5
metric: accuracy
positive: COVID
