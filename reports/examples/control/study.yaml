# Two scenarios that differ in nothing but their seeds.
data: {path: radiography, size: 64, view: crop, split: {val: 50, test: 200}}
scenarios:
  none: {}
  control: {seed_offset: 5}
models: [mobilenetv3_small_100]
train: {epochs: 4}
metric: accuracy
