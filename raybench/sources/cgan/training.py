"""Training: the discriminator and the generator take turns on the non-saturating logistic loss."""

from copy import deepcopy

import torch
import torch.nn.functional as F
from torch import Tensor

from raybench.hardware.device import Device
from raybench.seeds import derive
from raybench.sources.cgan import CGAN, GROUP
from raybench.sources.cgan.networks import Discriminator, Generator, GhostBatchNorm
from raybench.sources.generative.groups import check_groups
from raybench.sources.generative.optimizer import FlatAdam, rank_and_workers
from raybench.sources.generative.pixels import from_pixels
from raybench.sources.generative.state import Resumable, numbers, on_host
from raybench.storage.pack import Images

BETAS = (0.5, 0.999)
EMA_RAMP = 0.02
"""The half-life of the generator's moving average, as a fraction of the steps so far."""
SETTLING_GROUPS = 64
"""How many groups of images a snapshot's batch-norm statistics are averaged over."""


class CGANTrainer(Resumable):
    """The `Trainer` of a fitted `CGAN`.

    Every worker draws the whole batch and reads its own rows, so the worker count does not change the run.
    """

    def __init__(self, settings: CGAN, images: Images, classes: int, device: Device) -> None:
        assert settings.resolution is not None
        rank, workers = rank_and_workers()
        check_groups(settings.batch_size, GROUP, workers)
        self.settings, self.resolution = settings, settings.resolution
        self.pixels = device.put(images.pixels)
        self.classes = torch.eye(classes, device=device.torch)[device.put(images.labels)]  # one-hot

        channels = images.pixels.shape[3]
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(derive(settings.seed, "weights"))
            self.G = Generator(settings, channels, classes).to(device.torch)
            self.D = Discriminator(settings, channels, classes).to(device.torch)
        self.g, self.d = FlatAdam(self.G, settings.lr, BETAS), FlatAdam(self.D, settings.lr, BETAS)
        self.ema = self.g.weights.clone()
        self.steps = 0

        # Refilled in place, as a CUDA graph needs.
        self.rng = torch.Generator("cpu" if device.torch.type == "meta" else device.torch)
        self.shown = torch.zeros(settings.batch_size, dtype=torch.int64, device=device.torch)
        self.z = torch.zeros(settings.batch_size, settings.latent, device=device.torch)
        self.own = slice(rank * settings.batch_size // workers, (rank + 1) * settings.batch_size // workers)
        self.phases = {
            "discriminator": (self.d, device.replayed(self._differentiate_discriminator)),
            "generator": (self.g, device.replayed(self._differentiate_generator)),
        }

    def _differentiate_discriminator(self) -> None:
        shown = self.shown[self.own]
        classes = self.classes[shown]
        with torch.no_grad():
            images = torch.cat([from_pixels(self.pixels[shown], self.resolution), self.G(classes, self.z[self.own])])
        real, fake = self.D(images, classes.repeat(2, 1)).chunk(2)  # no group holds both kinds
        self.d.differentiate((F.softplus(-real) + F.softplus(fake)).mean(), real.sign().mean())

    def _differentiate_generator(self) -> None:
        classes = self.classes[self.shown[self.own]]
        fake = self.D(self.G(classes, self.z[self.own]), classes)
        self.g.differentiate(F.softplus(-fake).mean(), fake.sign().mean())

    def step(self) -> None:
        for name, (optimizer, differentiate) in self.phases.items():
            self.rng.manual_seed(derive(self.settings.seed, self.steps, name))
            self.shown.random_(len(self.pixels), generator=self.rng)
            self.z.normal_(generator=self.rng)
            differentiate()
            optimizer.update()
        self.steps += 1
        self.ema.lerp_(self.g.weights, 1 - 0.5 ** (1 / (EMA_RAMP * self.steps)))

    def statistics(self) -> dict[str, float]:
        losses = {f"{name}_loss": optimizer.report[0] for name, (optimizer, _) in self.phases.items()}
        return numbers(losses | {"real_sign": self.d.report[1]})

    @torch.no_grad()
    def snapshot(self) -> dict[str, Tensor]:
        """The averaged generator, with batch-norm statistics measured on it: the running ones are of other weights."""
        generator = deepcopy(self.G)
        generator.load_state_dict(self.g.named(self.ema), strict=False)
        for layer in generator.layers:
            if isinstance(layer, GhostBatchNorm):
                layer.reset_running_stats()
                layer.momentum = None  # a plain mean
        self.rng.manual_seed(derive(self.settings.seed, "settling"))
        for _ in range(SETTLING_GROUPS):
            shown = self.shown.new_empty(GROUP).random_(len(self.pixels), generator=self.rng)
            generator(self.classes[shown], self.z.new_empty(GROUP, self.settings.latent).normal_(generator=self.rng))
        return on_host(generator.state_dict())

    def _tensors(self) -> dict[str, Tensor]:
        """Batch norm's running statistics are left out, since nothing reads them."""
        tensors = {"average": self.ema}
        for phase, (optimizer, _) in self.phases.items():
            tensors |= {
                f"{phase}.{name}": t for name, t in (optimizer.tensors() | {"report": optimizer.report}).items()
            }
        return tensors
