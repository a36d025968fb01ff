# For your own images: `raybench sweep --data PATH`. Sized for a GPU.
# Every class gets added images, so being synthetic gives no class away, and each source is judged against
# the same number of plain copies, so rebalancing alone earns nothing.
data: {size: 128}
sources:
  copies: {kind: duplicate}
  classical:
    kind: classical
    geometry: {grid: [0, 5, 10]}
    zoom: {grid: [10, 15, 20]}
    brightness: {grid: [30, 40, 50]}
  stylegan: {kind: stylegan2-ada}
scenarios:
  none: {}
  duplicates: {add: {copies: balance 2x}}
  classical: {add: {classical: balance 2x}, against: [duplicates, none]}
  gan: {add: {stylegan: balance 2x}, against: [duplicates, none]}
models: [efficientnet_b0]
train: {epochs: 25, min_steps: 1500}
