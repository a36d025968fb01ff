"""diffusers' U-Net, trained and sampled as in EDM (Karras et al., arXiv 2206.00364)."""

import torch
import torch.nn.functional as F
from diffusers.models.resnet import ResnetBlock2D
from diffusers.models.unets.unet_2d import UNet2DModel
from diffusers.schedulers.scheduling_edm_dpmsolver_multistep import EDMDPMSolverMultistepScheduler
from torch import Tensor, nn

from raybench.sources.diffusion import GROUPS, Diffusion
from raybench.sources.generative.pixels import resize

SIGMA_MIN, SIGMA_MAX = 0.01, 40.0
"""The noise levels at which sampling ends and starts."""
LOG_SIGMA_MEAN, LOG_SIGMA_STD = -1.2, 1.3
"""Of the noise levels in training."""
SIGMA_DATA, SPECTRAL_SLOPE = 0.5, 2.5
"""Before training, images are taken to have this spread, and a power that falls with frequency to this exponent."""
TIME_SCALE = 7.5
"""Spreads log σ over the frequencies of the U-Net's time embedding."""
UNLABELLED = 0.1
"""The fraction of training images whose class is hidden, for guidance."""
GUIDED = (0.3, 6.0)
"""The noise levels at which guidance helps (Kynkäänniemi et al., arXiv 2404.07724)."""


class Solver(EDMDPMSolverMultistepScheduler):
    """Stochastic DPM-Solver++ (2M), for a network whose output is the denoised image."""

    def precondition_outputs(self, sample: Tensor, model_output: Tensor, sigma: float | Tensor) -> Tensor:
        return model_output


class Denoiser(nn.Module):
    """A Wiener filter with a learnt mean and spectrum, and a U-Net that corrects it.

    EDM's skip connection is that filter for a flat spectrum. Real images have little power at high frequencies, and a
    narrow U-Net cannot take out all the noise that a flat filter leaves there.
    """

    def __init__(self, settings: Diffusion, channels: int, classes: int) -> None:
        super().__init__()
        assert settings.resolution and settings.patch
        side, levels = settings.resolution, len(settings.widths)
        self.patch, self.no_class = settings.patch, classes
        self.mean = nn.Parameter(torch.zeros(channels, side, side))
        frequency = torch.fft.fftfreq(side)[:, None].hypot(torch.fft.rfftfreq(side)).clamp(min=1 / side)
        power = frequency**-SPECTRAL_SLOPE
        self.log_power = nn.Parameter((SIGMA_DATA**2 * power / power.mean()).log())
        self.unet = UNet2DModel(
            in_channels=2 * channels * self.patch**2,
            out_channels=channels * self.patch**2,
            block_out_channels=settings.widths,
            down_block_types=("DownBlock2D",) * levels,
            up_block_types=("UpBlock2D",) * levels,
            layers_per_block=settings.blocks,
            dropout=settings.dropout,
            norm_num_groups=GROUPS,
            attention_head_dim=None,
            resnet_time_scale_shift="scale_shift",
            num_class_embeds=classes + 1,
        )
        branches = [block.conv2 for block in self.modules() if isinstance(block, ResnetBlock2D)]
        for last in (self.unet.conv_out, *branches):
            nn.init.zeros_(last.weight)

    def forward(self, noisy: Tensor, sigma: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """The denoised images, and the error that the filter alone expects. `sigma` is [n or 1, 1, 1, 1]."""
        gain = (self.log_power - 2 * sigma.log()).sigmoid()
        filtered = self.mean + torch.fft.irfft2(gain * torch.fft.rfft2(noisy - self.mean), noisy.shape[2:])
        error = sigma * gain.detach().mean((2, 3), keepdim=True).sqrt()
        inputs = torch.cat([filtered / SIGMA_DATA, (noisy - filtered) / sigma], 1).detach()
        patches = F.pixel_unshuffle(inputs, self.patch).contiguous(memory_format=torch.channels_last)
        correction = self.unet(patches, TIME_SCALE * sigma.log().flatten(), labels).sample
        return filtered + error * F.pixel_shuffle(correction.float(), self.patch), error

    def loss(self, images: Tensor, labels: Tensor) -> Tensor:
        images = resize(images.permute(0, 2, 3, 1), self.mean.shape[1]).permute(0, 3, 1, 2)
        sigma = (LOG_SIGMA_MEAN + LOG_SIGMA_STD * torch.randn(len(images), 1, 1, 1, device=images.device)).exp()
        labels = labels.masked_fill(torch.rand(len(labels), device=labels.device) < UNLABELLED, self.no_class)
        denoised, error = self.forward(images + sigma * torch.randn_like(images), sigma, labels)
        return ((denoised - images) / error).square().mean()

    def sample(self, labels: Tensor, steps: int, guidance: float) -> Tensor:
        solver = Solver(SIGMA_MIN, SIGMA_MAX, algorithm_type="sde-dpmsolver++")
        solver.set_timesteps(steps)
        images = SIGMA_MAX * torch.randn(len(labels), *self.mean.shape, device=labels.device)
        for time, level in zip(solver.timesteps, solver.sigmas[:-1].tolist(), strict=True):
            sigma = images.new_full((1, 1, 1, 1), level)
            denoised, _ = self.forward(images, sigma, labels)
            if guidance != 1 and GUIDED[0] < level < GUIDED[1]:
                unconditional, _ = self.forward(images, sigma, torch.full_like(labels, self.no_class))
                denoised = unconditional.lerp(denoised, guidance)
            (images,) = solver.step(denoised.clamp(-1, 1), time, images, return_dict=False)
        return images
