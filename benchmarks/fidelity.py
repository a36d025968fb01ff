"""Which measures tell a junk and a collapsed generator from a good one, on a finished sweep's real images.

python -m benchmarks.fidelity RESULTS
"""

import sys

import cv2
import numpy as np
import pandas as pd
import torch

from raybench.cli.selection import finished
from raybench.hardware.device import Device
from raybench.quality.features import FeatureNetwork
from raybench.quality.fidelity import compare
from raybench.quality.settings import Features
from raybench.quality.similarity import all_pairs
from raybench.storage.pack import Pack

CPU = Device(torch.device("cpu"))
MODES = 3


def stand_ins(unseen: np.ndarray, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Generators of known worth, from real images that are not among those compared with."""
    side = unseen.shape[1]
    return {
        "good: other real images": unseen,
        "junk: those, blurred to blobs": np.stack([cv2.GaussianBlur(x, (0, 0), side / 16) for x in unseen]),
        "junk: noise": rng.integers(256, size=unseen.shape, dtype=np.uint8),
        f"collapsed: {MODES} of them, repeated": unseen[np.arange(len(unseen)) % MODES],
    }


def main(out: str) -> None:
    results, store = finished(out)
    material, rng = results.provenance["materials"][0], np.random.default_rng(0)
    train, val = (Pack.restored(material[name]).open(store) for name in ("train", "val"))
    network, rows = FeatureNetwork(Features(**results.study["quality"]["features"])), []
    for label in np.unique(val.labels):
        real, unseen = np.array_split(rng.permutation(train.of(label))[:400], 2)
        features, held_out = (network.extract(each, CPU) for each in (real, val.of(label)))
        for name, images in stand_ins(unseen, rng).items():
            images = images.reshape(unseen.shape)
            found = compare(features, network.extract(images, CPU), held_out)
            ssim = all_pairs(real[:100], images[:100], CPU)["ssim"].mean()
            rows.append({"images": name, "mean SSIM": ssim} | vars(found.generated))
        ssim = all_pairs(real[:100], val.of(label)[:100], CPU)["ssim"].mean()
        rows.append({"images": "validation images", "mean SSIM": ssim} | vars(found.held_out))
    print(pd.DataFrame(rows).groupby("images", sort=False).mean().round(3).to_string())


if __name__ == "__main__":
    main(sys.argv[1])
