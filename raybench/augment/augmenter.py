"""Building the transform that a study names, and applying it to batches."""

from __future__ import annotations

import inspect
import math
import random
from collections.abc import Callable
from copy import deepcopy
from typing import Any

import cv2
import numpy as np
from pydantic import ValidationError

from raybench.augment.groups import GROUPS, group
from raybench.augment.offline import albumentations as A
from raybench.augment.settings import Step, parse
from raybench.config import plugins
from raybench.errors import InputError, first_line, suggest

TRIAL_IMAGES = 24


class Augmenter:
    def __init__(self, steps: list[Step], size: int) -> None:
        self.steps = [(name, _build(name, arguments, size)) for name, arguments in steps]

    def __call__(self, pixels: np.ndarray, seed: int) -> np.ndarray:
        """uint8 [n, size, size, channel], each image with a draw of its own. Nothing but `seed` decides them."""
        generators = np.random.default_rng(seed), random.Random(seed)
        cv2.setRNGSeed(seed % 2**31)  # some noise comes from OpenCV
        np.random.seed(seed % 2**32)  # noqa: NPY002 (a plug-in may use the global generators)
        random.seed(seed)
        for _, step in self.steps:
            step.set_random_state(*generators)
        changed = pixels.copy()  # first, as some transforms write to their input
        for image in changed:
            image[:] = self._apply(image)
        return changed

    def check(self, size: int, channels: int) -> None:
        """Try it as it is, then with all that is left to chance on, and off, so that rare failures show at once."""
        pixels = np.random.default_rng(0).integers(0, 256, (TRIAL_IMAGES, size, size, channels), np.uint8)
        for chance in (float, math.ceil, math.floor):
            trial = deepcopy(self)
            for _, step in trial.steps:
                _change_chances(step, chance)
            trial(pixels, seed=0)

    def _apply(self, image: np.ndarray) -> np.ndarray:
        changed = image
        for name, step in self.steps:
            try:
                changed = step(image=changed)["image"]
            except Exception as error:  # NumPy, OpenCV and albumentations each have their own
                raise InputError(f"{name} fails on images of {_form(changed)} ({_cause(error)})") from None
            if changed.ndim == 2:
                changed = changed[..., None]
        if (changed.shape, changed.dtype) != (image.shape, image.dtype):
            names = " then ".join(name for name, _ in self.steps)
            raise InputError(
                f"{names} turns images of {_form(image)} into {_form(changed)}; a transform must keep their shape "
                "and type, and raybench normalises them afterwards"
            )
        return changed


def _kinds() -> dict[str, Any]:
    """The transform classes by name: albumentations' own, and those of plug-ins."""
    return {
        name: kind
        for name, kind in (vars(A) | plugins.defined()).items()
        if inspect.isclass(kind) and issubclass(kind, A.BasicTransform | A.BaseCompose)
    }


def _build(name: str, arguments: dict[str, Any], size: int) -> Any:
    if name in GROUPS:
        if arguments:
            raise InputError(f"the group '{name}' takes no arguments; name albumentations transforms to set theirs")
        return group(name, size)
    kinds = _kinds()
    if name not in kinds:
        raise InputError(f"there is no transform '{name}'; {suggest(name, [*GROUPS, *kinds])}")
    kind = kinds[name]
    known = inspect.signature(kind).parameters
    for argument in arguments:
        if argument not in known:  # albumentations would warn, and go on without it
            raise InputError(f"{name} has no argument '{argument}'; {suggest(argument, known)}")
    chance = arguments.get("p", 1)
    if not (isinstance(chance, int | float) and 0 <= chance <= 1):  # OneOf and its like do not check theirs
        raise InputError(f"the `p` of {name} must be a number from 0 to 1, not {chance!r}")
    try:
        if "transforms" in arguments:
            arguments = arguments | {"transforms": [_build(*step, size) for step in parse(arguments["transforms"])]}
        if "InitSchema" in vars(kind):  # or some bad values only warn, and put all arguments back to their defaults
            arguments = arguments | {"strict": True}
        return kind(**arguments)
    except (ValueError, TypeError, ZeroDivisionError, NotImplementedError) as error:
        raise InputError(f"the arguments of {name} are not valid ({_cause(error)})") from None


def _change_chances(step: Any, chance: Callable[[float], float]) -> None:
    step.p = chance(step.p)
    for inner in step.transforms if isinstance(step, A.BaseCompose) else ():
        _change_chances(inner, chance)


def _form(image: Any) -> str:
    return f"{'×'.join(map(str, image.shape))} {image.dtype}"


def _cause(error: Exception) -> str:
    if isinstance(error.__cause__, ValidationError):
        first = error.__cause__.errors()[0]
        return ": ".join([*map(str, first["loc"][:1]), first["msg"]])
    return first_line(error)
