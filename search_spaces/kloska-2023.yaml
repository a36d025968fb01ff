# Kloska, Tarczewska, Giełczyk, Kloska and Michalski (2023), Polish Journal of Radiology 88.
# raybench sweep kloska-2023 --data COVIDx-CXR-2 --set data.segmenter.pairs=LUNG_MASKS \
#     --set 'data.external.hospital={path: DICOM, classes: {COVIDy: positive}}'
data:
  size: 224
  colour: false
  split: {val: 0.1, test: 0.1, reshuffle: true}
  segmenter: {encoder: resnet34}
scenarios:
  none: {}
  colour: {transform: colour}
  contrast: {transform: contrast}
  blur: {transform: blur}
  distortion: {transform: distortion}
  rotation: {transform: rotation}
  mixed: {transform: mixed}
  masked: {view: masked, against: none}
  masked colour: {view: masked, transform: colour}
  masked contrast: {view: masked, transform: contrast}
  masked blur: {view: masked, transform: blur}
  masked distortion: {view: masked, transform: distortion}
  masked rotation: {view: masked, transform: rotation}
  masked mixed: {view: masked, transform: mixed}
models: [resnet18]
train:
  epochs: 25
  batch_size: 32
  lr: 0.001
  optimizer: adam
  schedule: constant
  label_smoothing: 0
  keep: best
  head_init: random
saliency: grad-cam
seeds: 5
metric: f1
positive: positive
