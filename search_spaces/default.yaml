# For your own images: `raybench sweep --data PATH`.
data: {}
fit: true  # what is left open (image size, folds, seeds, model, epochs, generators) is fitted to the data and the hardware
sources:
  copies: {kind: duplicate}
  classical:  # the best of these 27 settings is used
    kind: classical
    geometry: {grid: [0, 5, 10]}
    zoom: {grid: [10, 15, 20]}
    brightness: {grid: [30, 40, 50]}
  stylegan: {kind: stylegan2-ada, replicates: each}  # one for each fold or seed, so that none wins by luck
  diffusion: {kind: diffusion, replicates: each}
# Every class gets added images, so being synthetic gives no class away, and each source is judged against
# the same number of plain copies, so rebalancing alone earns nothing.
scenarios:
  none: {}
  duplicates: {add: {copies: balance 2x}}
  classical: {add: {classical: balance 2x}, against: [duplicates, none]}
  online:  # transforms that are redrawn in every epoch
    transform:
      - Affine: {rotate: [-5, 5], translate_percent: [-0.05, 0.05], scale: [1, 1.15], keep_ratio: true,
                 interpolation: 2, border_mode: 1, p: 0.5}
      - RandomBrightnessContrast: {p: 0.5}
  gan: {add: {stylegan: balance 2x}, against: [duplicates, none]}
  diffusion: {add: {diffusion: balance 2x}, against: [duplicates, none]}
# models: [efficientnet_b0]  # any timm names
metric: balanced_accuracy  # decides every choice and verdict
