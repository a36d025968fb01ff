# For your own images: `raybench sweep --data PATH`.
data: {}
fit: true  # sizes that are left open (images, split, epochs, GAN) are fitted to the data and the hardware
sources:
  copies: {kind: duplicate}
  classical:  # the best of these 27 settings is used
    kind: classical
    geometry: {grid: [0, 5, 10]}
    zoom: {grid: [10, 15, 20]}
    brightness: {grid: [30, 40, 50]}
  stylegan: {kind: stylegan2-ada}
# Every class gets added images, so being synthetic gives no class away, and each source is judged against
# the same number of plain copies, so rebalancing alone earns nothing.
scenarios:
  none: {}
  duplicates: {add: {copies: balance 2x}}
  classical: {add: {classical: balance 2x}, against: [duplicates, none]}
  gan: {add: {stylegan: balance 2x}, against: [duplicates, none]}
models: [efficientnet_b0]  # any timm names
seeds: 5
metric: balanced_accuracy  # decides every choice and verdict
