"""The GAN's baseline: NVIDIA's StyleGAN2 networks, augmentation and loss, from the user's own checkout.

They run as their authors configure them: with fp16 and custom kernels on a GPU, which need nvcc and ninja,
and in float32 on a CPU. Loading data, logging and adapting p are left out, which favours the baseline.
"""

import sys
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from itertools import count
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
from packaging.version import Version

from raybench.sources.generative.pixels import from_pixels
from raybench.sources.stylegan import StyleGAN
from raybench.sources.stylegan.training import PATH_INTERVAL, PATH_WEIGHT, R1_INTERVAL, STYLE_MIXING
from raybench.storage.pack import Images

TRANSFORMS = "xflip rotate90 xint scale rotate aniso xfrac brightness contrast lumaflip hue saturation"


def nvidia_loss(checkout: Path, settings: StyleGAN, channels: int, classes: int, device: torch.device) -> Any:
    """Their loss object, which holds the networks `G` and `D` and the `augment_pipe`."""
    if not (checkout / "training" / "networks_stylegan2.py").is_file():
        raise FileNotFoundError(f"{checkout} is not a checkout of NVlabs/stylegan3")
    if "pkg_resources" not in sys.modules and find_spec("pkg_resources") is None:
        # It has left setuptools, and they use it only to compare versions.
        sys.modules["pkg_resources"] = ModuleType("pkg_resources")
        vars(sys.modules["pkg_resources"])["parse_version"] = Version
    sys.path.append(str(checkout))
    for speed_up in ("conv2d_gradfix", "grid_sample_gradfix"):
        vars(import_module(f"torch_utils.ops.{speed_up}"))["enabled"] = True

    networks = import_module("training.networks_stylegan2")
    shared = {
        "c_dim": classes,
        "img_resolution": settings.resolution,
        "img_channels": channels,
        "channel_base": settings.width,
        "channel_max": settings.max_width,
    }
    generator = networks.Generator(
        z_dim=settings.latent,
        w_dim=settings.latent,
        mapping_kwargs={"num_layers": 2},
        fused_modconv_default="inference_only",
        **shared,
    )
    return import_module("training.loss").StyleGAN2Loss(
        device,
        generator.to(device),
        networks.Discriminator(**shared).to(device),
        import_module("training.augment").AugmentPipe(**dict.fromkeys(TRANSFORMS.split(), 1)).to(device),
        r1_gamma=settings.gamma,
        style_mixing_prob=STYLE_MIXING,
        pl_weight=PATH_WEIGHT,
        pl_no_weight_grad=True,
    )


def nvidia_step(
    checkout: Path, settings: StyleGAN, images: Images, classes: int, device: torch.device, p: float
) -> Callable[[], None]:
    """A function that trains their networks on one batch, with the same schedule as ours."""
    assert settings.resolution is not None
    loss = nvidia_loss(checkout, settings, images.pixels.shape[3], classes, device)
    loss.augment_pipe.p.fill_(p)
    real = from_pixels(torch.tensor(images.pixels[: settings.batch_size], device=device), settings.resolution)
    real = real.permute(0, 3, 1, 2).clone(memory_format=torch.contiguous_format)
    labels = torch.eye(classes)[images.labels[: settings.batch_size]].to(device)
    adams = {net: torch.optim.Adam(net.parameters(), settings.lr, (0.0, 0.99)) for net in (loss.G, loss.D)}
    average = torch.optim.swa_utils.AveragedModel(loss.G, multi_avg_fn=torch.optim.swa_utils.get_ema_multi_avg_fn())
    intervals = {"Gmain": 1, "Greg": PATH_INTERVAL, "Dmain": 1, "Dreg": R1_INTERVAL}
    steps = count()

    def step() -> None:
        done = next(steps)
        for phase in (phase for phase, interval in intervals.items() if done % interval == 0):
            trained, frozen = (loss.G, loss.D) if phase.startswith("G") else (loss.D, loss.G)
            trained.requires_grad_(True).zero_grad()
            frozen.requires_grad_(False)
            z = torch.randn(len(real), settings.latent, device=device)
            loss.accumulate_gradients(phase, real, labels, z, labels, intervals[phase], done * len(real))
            adams[trained].step()
        average.update_parameters(loss.G)

    return step
