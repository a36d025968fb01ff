"""Training: four phases with a loss each, the generator's moving average, and the control of ADA's p."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from raybench.hardware.device import Device
from raybench.seeds import derive
from raybench.sources.generative.groups import check_groups
from raybench.sources.generative.optimizer import FlatAdam, rank_and_workers
from raybench.sources.generative.pixels import from_pixels
from raybench.sources.generative.state import Resumable, numbers, on_host
from raybench.sources.stylegan import GROUP, StyleGAN
from raybench.sources.stylegan.ada import Augment, choose
from raybench.sources.stylegan.discriminator import Discriminator
from raybench.sources.stylegan.generator import Generator
from raybench.sources.stylegan.inputs import StepInputs, StepSampler
from raybench.sources.stylegan.layers import Architecture
from raybench.storage.pack import Images

STYLE_MIXING = 0.9
R1_INTERVAL = 16
PATH_INTERVAL, PATH_WEIGHT, PATH_DECAY = 4, 2.0, 0.01
ADA_INTERVAL = 4
EMA_RAMP = 0.05

Loss = Callable[[StepInputs], tuple[Tensor, Tensor]]
"""Gives the loss to minimise, and a statistic to average over the workers."""


@dataclass(frozen=True)
class Phase:
    interval: int
    optimizer: FlatAdam
    differentiate: Callable[[], None]
    report: Tensor
    """Its latest loss and statistic."""


class StyleGANTrainer(Resumable):
    """The `Trainer` of a fitted `StyleGAN`."""

    def __init__(self, settings: StyleGAN, images: Images, classes: int, device: Device) -> None:
        assert settings.gamma is not None and settings.ada_kimg is not None
        _, workers = rank_and_workers()
        check_groups(settings.batch_size, GROUP, workers)
        self.settings, self.gamma, self.device = settings, settings.gamma, device
        self.p_step = ADA_INTERVAL * settings.batch_size / (1000 * settings.ada_kimg)
        self.pixels = device.put(images.pixels)
        self.classes = torch.eye(classes, device=device.torch)[device.put(images.labels)]  # one-hot

        self.net = Architecture.of(settings, images.pixels.shape[3], classes, device)
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(derive(settings.seed, "weights"))
            self.G, self.D = Generator(self.net).to(device.torch), Discriminator(self.net).to(device.torch)
        self.augment = Augment(self.net.resolution).to(device.torch)
        self.sampler = StepSampler(self.G, len(images.labels), settings.batch_size, device.torch)
        self.g, self.d = self._optimizer(self.G, PATH_INTERVAL), self._optimizer(self.D, R1_INTERVAL)

        self.steps = 0
        self.ema = self.g.weights.clone()
        self.p, self.sign_sum, self.path_mean = (torch.zeros((), device=device.torch) for _ in range(3))
        self.phases = {
            "generator": self._phase(self.generator_loss, self.g, interval=1),
            "path": self._phase(self.path_loss, self.g, PATH_INTERVAL),
            "discriminator": self._phase(self.discriminator_loss, self.d, interval=1),
            "r1": self._phase(self.r1_loss, self.d, R1_INTERVAL),
        }

    def _optimizer(self, network: nn.Module, lazy_interval: int) -> FlatAdam:
        ratio = lazy_interval / (lazy_interval + 1)  # the regulariser takes steps too (StyleGAN2, appendix B)
        may_overflow = self.device.half == torch.float16
        return FlatAdam(network, self.settings.lr * ratio, (0.0, 0.99**ratio), may_overflow)

    def _phase(self, loss: Loss, optimizer: FlatAdam, interval: int) -> Phase:
        def differentiate() -> None:
            for each in (self.g, self.d):  # the other network's weights need no gradient
                for parameter in each.parameters.values():
                    parameter.requires_grad = each is optimizer
            optimizer.differentiate(*loss(self.sampler.inputs))

        return Phase(interval, optimizer, self.device.replayed(differentiate), torch.zeros_like(optimizer.report))

    def generator_loss(self, inputs: StepInputs) -> tuple[Tensor, Tensor]:
        fake = self.G(self._styles(inputs), inputs.noise)
        logits = self._judge(fake, inputs.label_index, inputs.fake_augmentation)
        return F.softplus(-logits).mean(), logits.sign().mean()

    def discriminator_loss(self, inputs: StepInputs) -> tuple[Tensor, Tensor]:
        real, fake = self._judge(  # one pass over both
            torch.cat([self._real(inputs), self.G(self._styles(inputs), inputs.noise)]),
            torch.cat([inputs.real, inputs.label_index]),
            torch.cat([inputs.real_augmentation, inputs.fake_augmentation]),
        ).chunk(2)
        return (F.softplus(-real) + F.softplus(fake)).mean(), real.sign().mean()

    def path_loss(self, inputs: StepInputs) -> tuple[Tensor, Tensor]:
        """StyleGAN2's equation 4, on half the batch: a step in w should move the image a constant length."""
        inputs = StepInputs(*(field[::2] for field in inputs))
        ws = self._styles(inputs)
        moved = (self.G(ws, inputs.noise) * inputs.direction).sum() / self.net.resolution
        gradients = torch.stack(torch.autograd.grad(moved, ws, create_graph=True))  # [style, batch, latent]
        lengths = gradients.square().sum(2).mean(0).sqrt()
        return PATH_INTERVAL * PATH_WEIGHT * (lengths - self.path_mean).square().mean(), lengths.mean()

    def r1_loss(self, inputs: StepInputs) -> tuple[Tensor, Tensor]:
        """γ/2 · |∇D(real)|², with the gradient taken through the augmentation."""
        real = self._real(inputs).requires_grad_()
        logits = self._judge(real, inputs.real, inputs.real_augmentation)
        (gradient,) = torch.autograd.grad(logits.sum(), real, create_graph=True)
        penalty = gradient.square().sum((1, 2, 3)).mean()
        return R1_INTERVAL * self.gamma / 2 * penalty, penalty

    def _real(self, inputs: StepInputs) -> Tensor:
        return from_pixels(self.pixels[inputs.real], self.net.resolution)

    def _styles(self, inputs: StepInputs) -> tuple[Tensor, ...]:
        """One w [batch, latent] per style. Most images switch to a second latent at a random style."""
        classes = self.classes[inputs.label_index].repeat(2, 1)
        first, second = self.G.map(inputs.z.transpose(0, 1).flatten(0, 1), classes).chunk(2)
        coin, position = torch.special.ndtr(inputs.mixing).unbind(1)
        style = torch.arange(self.G.styles, device=first.device)[:, None]
        switched = (coin < STYLE_MIXING) & (style > position * (self.G.styles - 1))  # [style, batch]
        return torch.where(switched[:, :, None], second, first).unbind()

    def _judge(self, images: Tensor, label_indices: Tensor, noise: Tensor) -> Tensor:
        """D's logits for `images`, augmented, each in the class of a training image in `label_indices`."""
        logits: Tensor = self.D(self.augment(images, choose(noise, self.p)), self.classes[label_indices])
        return logits

    def step(self) -> None:
        for name, phase in self.phases.items():
            if self.steps % phase.interval == 0:
                self.sampler.draw(derive(self.settings.seed, self.steps, name))
                phase.differentiate()
                phase.optimizer.update()  # outside the graph, which thus holds no exchange between workers
                phase.report.copy_(phase.optimizer.report)
        if self.steps % PATH_INTERVAL == 0:
            self.path_mean.lerp_(self.phases["path"].report[1], PATH_DECAY)
        self.steps += 1
        self._update_ema()
        self._adapt_p()

    def _update_ema(self) -> None:
        batch = self.settings.batch_size
        half_life = min(1000 * self.settings.average_kimg, EMA_RAMP * self.steps * batch)
        self.ema.lerp_(self.g.weights, 1 - 0.5 ** (batch / half_life))

    def _adapt_p(self) -> None:
        """More augmentation while D is too sure of the real images, else less (ADA, section 3)."""
        self.sign_sum += self.phases["discriminator"].report[1]
        if self.steps % ADA_INTERVAL == 0:
            direction = (self.sign_sum / ADA_INTERVAL - self.settings.ada_target).sign()
            self.p.add_(direction, alpha=self.p_step).clamp_(0, 1)
            self.sign_sum.zero_()

    def statistics(self) -> dict[str, float]:
        values = {"p": self.p, "real_sign": self.phases["discriminator"].report[1]}
        values |= {f"{name}_loss": phase.report[0] for name, phase in self.phases.items()}
        return numbers(values)

    def snapshot(self) -> dict[str, Tensor]:
        return on_host(self.g.named(self.ema))

    def _tensors(self) -> dict[str, Tensor]:
        tensors = {
            "average": self.ema,
            "p": self.p,
            "sign_sum": self.sign_sum,
            "path_mean": self.path_mean,
        }
        tensors |= {f"G.{name}": tensor for name, tensor in self.g.tensors().items()}
        tensors |= {f"D.{name}": tensor for name, tensor in self.d.tensors().items()}
        return tensors | {f"report.{name}": phase.report for name, phase in self.phases.items()}
