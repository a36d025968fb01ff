"""The same study as a competent user would write it: timm, a DataLoader over files, albumentations, a Tuner.

    python -m benchmarks.baseline RESULTS

It repeats the sweep in RESULTS: the same split, model, grid, scenarios, seeds and number of steps.
"""

import copy
import math
import os
import secrets
import sys
import tempfile
from itertools import product
from pathlib import Path
from typing import Any

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"

import albumentations
import cv2
import numpy as np
import timm
import torch
from torch.utils.data import DataLoader, Dataset, RandomSampler

Item = tuple[str, int, bool]
"""A file, its class, and whether it is augmented."""


class Files(Dataset[tuple[torch.Tensor, int]]):
    def __init__(self, items: list[Item], size: int, recipe: dict[str, float] | None = None) -> None:
        self.items, self.augment = items, recipe and _augmentation(**recipe)
        self.finish = albumentations.Compose(
            [albumentations.Resize(size, size), albumentations.Normalize(), albumentations.ToTensorV2()]
        )

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        file, label, augmented = self.items[index]
        image = cv2.imread(file)
        if augmented and self.augment:
            image = self.augment(image=image)["image"]
        return self.finish(image=image)["image"], label


def _augmentation(geometry: float, zoom: float, brightness: float) -> Any:
    angle, shift, light = (-geometry, geometry), (-geometry / 100, geometry / 100), brightness / 100
    affine = albumentations.Affine(
        (1, 1 + zoom / 100), shift, rotate=angle, shear=angle, keep_ratio=True, border_mode=cv2.BORDER_REPLICATE, p=1
    )
    return albumentations.Compose([affine, albumentations.MultiplicativeNoise((1 - light, 1 + light), p=1)])


class Loop:
    """A plain training loop, with mixed precision on a GPU."""

    def __init__(self, model: str, pretrained: bool, classes: int, lr: float, device: torch.device) -> None:
        if model == "tiny_cnn":
            import raybench.nn.tiny  # noqa: F401
        torch.backends.cudnn.benchmark = True
        self.device, self.on_gpu = device, device.type == "cuda"
        self.network = timm.create_model(model, pretrained=pretrained, num_classes=classes).to(device)
        self.optimizer = torch.optim.Adam(self.network.parameters(), lr)
        self.scaler = torch.amp.GradScaler(enabled=self.on_gpu)

    def loader(self, files: Files, batch_size: int, steps: int | None = None) -> DataLoader[Any]:
        return DataLoader(
            files,
            batch_size,
            sampler=RandomSampler(files, num_samples=steps * batch_size) if steps else None,
            num_workers=min(8, os.cpu_count() or 1) if self.on_gpu else 1,
            persistent_workers=True,
            pin_memory=self.on_gpu,
        )

    def epoch(self, loader: DataLoader[Any]) -> None:
        self.network.train()
        for images, labels in loader:
            images, labels = images.to(self.device, non_blocking=True), labels.to(self.device, non_blocking=True)
            with torch.autocast(self.device.type, enabled=self.on_gpu):
                loss = torch.nn.functional.cross_entropy(self.network(images), labels)
            self.optimizer.zero_grad()
            self.scaler.scale(loss).backward()
            self.scaler.step(self.optimizer)
            self.scaler.update()

    @torch.no_grad()
    def accuracy(self, loader: DataLoader[Any]) -> float:
        self.network.eval()
        right = [self.network(images.to(self.device)).argmax(1).cpu() == labels for images, labels in loader]
        return torch.cat(right).float().mean().item()


def trial(config: dict[str, Any]) -> dict[str, float]:
    study, splits, (scenario, recipe) = config["study"], config["splits"], config["scenarios"][config["scenario"]]
    (model,), train, size = study["models"], study["train"], study["data"]["size"]
    torch.manual_seed(config["seed"])
    loop = Loop(model["name"], model["weights"] == "pretrained", config["classes"], train["lr"], torch.device("cpu"))
    steps = max(math.ceil(len(splits["train"]) / train["batch_size"]), math.ceil(train["min_steps"] / train["epochs"]))
    training = loop.loader(Files(splits["train"] + scenario, size, recipe), train["batch_size"], steps)
    validation, best, weights = loop.loader(Files(splits["val"], size), train["batch_size"]), -1.0, {}
    for _ in range(train["epochs"]):
        loop.epoch(training)
        if (score := loop.accuracy(validation)) > best:
            best, weights = score, copy.deepcopy(loop.network.state_dict())
    if config["searching"]:
        return {"val": best}
    loop.network.load_state_dict(weights)
    torch.save(weights, "best.pt")
    return {"val": best, "test": loop.accuracy(loop.loader(Files(splits["test"], size), train["batch_size"]))}


def main(out: Path, folder: Path) -> None:
    from raybench.engine.environment import PRIVATE

    os.environ |= PRIVATE | {"RAY_AUTH_TOKEN": secrets.token_hex(32)}  # before Ray is imported
    from ray import tune

    from raybench import load
    from raybench.engine.local import start_ray
    from raybench.hardware.machine import cores
    from raybench.study.amounts import additions

    results = load(out)
    study, samples = results.study, results.samples
    samples["class"] = samples.label.factorize(sort=True)[0]
    samples["file"] = study["data"]["path"] + "/" + samples.path
    splits = {
        name: [(f, c, False) for f, c in zip(s.file, s["class"], strict=True)] for name, s in samples.groupby("split")
    }
    classes = [list(rows.file) for _, rows in samples.query("split == 'train'").groupby("class")]
    start_ray(cores(), 0, folder)  # the quick way, which spares the baseline the dashboard's start-up

    def fit(scenarios: list[Any], seeds: int, searching: bool) -> Any:
        space = {
            "scenario": tune.grid_search(list(range(len(scenarios)))),
            "seed": tune.grid_search(list(range(seeds))),
        }
        shared = {
            "study": study,
            "scenarios": scenarios,
            "splits": splits,
            "classes": len(classes),
            "searching": searching,
        }
        run = tune.RunConfig(storage_path=str(folder))
        grid = tune.Tuner(lambda config: trial(config | shared), param_space=space, run_config=run).fit()
        if grid.errors:
            raise grid.errors[0]
        return scenarios[grid.get_best_result("val", "max").config["scenario"]]

    scenarios: list[Any] = []
    for scenario in study["scenarios"].values():
        rivals: list[Any] = [([], None)]
        for source, amount in scenario["add"].items():
            counts = additions(amount, list(map(len, classes)))
            added = [(str(f), c, True) for c, n in enumerate(counts) for f in np.resize(classes[c], n)]
            settings = {key: study["sources"][source][key] for key in ("geometry", "zoom", "brightness")}
            grids = [value["grid"] if isinstance(value, dict) else [value] for value in settings.values()]
            rivals = [(added, dict(zip(settings, point, strict=True))) for point in product(*grids)]
        scenarios.append(fit(rivals, 1, searching=True) if len(rivals) > 1 else rivals[0])
    fit(scenarios, study["seeds"], searching=False)


if __name__ == "__main__":
    from benchmarks import baseline  # by its name, so that Ray's workers can import it too

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        baseline.main(Path(sys.argv[1]), Path(scratch))
