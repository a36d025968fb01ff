"""How the results came about, as a paragraph for a paper. Studies of earlier formats lack some keys."""

from collections.abc import Iterator
from typing import Any

from raybench.report.blocks import Block
from raybench.report.overview import Overview
from raybench.report.wording import amount, count, listing, plain
from raybench.results.tables import MARKED

_VIEWS = {
    "full": "used whole",
    "crop": "cropped to the box around their mask",
    "masked": "cropped to the box around their mask with all outside the mask blacked out",
}
_KINDS = {
    "duplicate": "duplicates of real images",
    "classical": "real images that were randomly moved, zoomed and brightened",
    "stylegan2-ada": "images from a class-conditional StyleGAN2-ADA",
    "cgan": "images from a conditional GAN",
    "folder": "images made elsewhere",
}
_TOLD = ("geometry", "zoom", "brightness", "kimg", "resolution", "batch_size", "lr", "patience", "classes")
"""The settings of a source that a reader needs. The resolved study has the rest."""
_OPTIMISERS = {"adam": "Adam", "rmsprop": "RMSprop"}


def methods(found: Overview) -> Iterator[Block]:
    parts = (_data, _scenarios, _sources, _training, _search, _statistics)
    yield " ".join(sentence for part in parts for sentence in part(found))


def _data(found: Overview) -> Iterator[str]:
    data, samples = found.results.study["data"], found.results.samples
    sizes = samples["split"].value_counts()
    train, val, test = (int(sizes.get(split, 0)) for split in ("train", "val", "test"))
    classes = samples.loc[samples["split"] == "train", "label"].nunique()
    noun = "synthetic image" if found.results.provenance["synthetic"] else "image"
    yield (
        f"We used {count(train + val + test, noun)} of {classes} classes: {train:,} for training, {val:,} for "
        f"validation and {test:,} for testing. Duplicates, and images known to be of one patient, lay in one split."
    )
    colour = "colour" if data["colour"] else "grey"
    yield f"Images were {_VIEWS[data['view']]}, and resized to {data['size']} × {data['size']} pixels in {colour}."
    if segmenter := found.results.provenance.get("segmenter"):
        yield f"Missing masks were drawn by a U-Net (Dice {segmenter['dice']:.3f} on held-out images)."
    if marks := data.get("marks"):
        how = "found by a detector" if marks["source"] == "detect" else "taken from a list"
        apart = ", where they were also scored on their own" * (MARKED in found.splits)
        yield (
            f"Images with annotation marks, {how}, were kept out of training, and up to {marks['test']:,} of each "
            f"class joined the test set{apart}."
        )
    if external := [f"{name} ({count(int(sizes.get(name, 0)), 'image')})" for name in data.get("external", ())]:
        yield f"Models were also tested on {listing(external)}."


def _scenarios(found: Overview) -> Iterator[str]:
    scenarios = found.scenarios
    whole = {name: own for name, own in scenarios.items() if own["fraction"] == 1}
    repeats = {
        name: own["fraction"]
        for name, own in scenarios.items()
        if name not in whole and any(found.alike(name, other, but="fraction") for other in whole)
    }
    described = [f"{name} ({_scenario(found, own)})" for name, own in scenarios.items() if name not in repeats]
    yield f"We compared {count(len(described), 'scenario')}: {listing(described)}."
    if repeats:
        shares = listing([f"{100 * fraction:g} %" for fraction in sorted(set(repeats.values()))])
        yield f"Scenarios were repeated on {shares} of the training set, with sources fitted on that part alone."


def _scenario(found: Overview, scenario: dict[str, Any]) -> str:
    parts = [f"{source} {_amount(size)}" for source, size in scenario["add"].items()]
    if transform := scenario["transform"]:
        names = f"the {transform} group" if isinstance(transform, str) else plain(transform)
        parts.append(f"transforms redrawn every epoch: {names}")
    if scenario["train"]:
        parts.append(plain(scenario["train"]).replace("_", " "))
    parts = parts or ["real images only"]
    if scenario["view"] != found.results.study["data"]["view"]:
        parts.append(f"images {_VIEWS[scenario['view']]}")
    if scenario["fraction"] != 1:
        parts.append(f"{100 * scenario['fraction']:g} % of the training set")
    if scenario["seed_offset"]:
        parts.append("other seeds")
    return "; ".join(parts)


def _amount(size: str) -> str:
    if size.startswith("balance"):
        times = size.removeprefix("balance").strip().removesuffix("x")
        return f"fills every class to {f'{times} times ' * bool(times)}the largest"
    return f"adds {size[:-1]} times each class's size" if size.endswith("x") else f"adds {size} images per class"


def _sources(found: Overview) -> Iterator[str]:
    study, snapshots = found.results.study, found.results.snapshots
    for name in dict.fromkeys(source for scenario in found.scenarios.values() for source in scenario["add"]):
        source = study["sources"][name]
        settings = plain({key.replace("_", " "): source[key] for key in _TOLD if key in source})
        kind = _KINDS.get(source["kind"], f"images of the kind {source['kind']}")
        yield f"The source {name} supplied {kind}" + (f" ({settings})." if settings else ".")
    if len(trained := snapshots.dropna(subset="kimg")):
        yield (
            "Each generator was trained once, on training images only, and its snapshot with the lowest mean FID over "
            f"the classes was used (features of {listing(sorted(set(trained['features'])))})."
        )


def _training(found: Overview) -> Iterator[str]:
    study = found.results.study
    train = study["train"]
    models = []
    for model in study["models"]:
        weights = {"pretrained": "pretrained", "none": "random"}.get(model["weights"], "given")
        own = plain({key.replace("_", " "): value for key, value in model.items() if key in train})
        models.append(f"{model['name']} (from {weights} weights{f', {own}' * bool(own)})")
    optimiser = plain(train["optimizer"])
    details = [f"learning rate {plain(train['lr'])}", f"batch size {plain(train['batch_size'])}"]
    details += [f"{key.replace('_', ' ')} {plain(train[key])}" for key in ("class_weights", "mixup") if train.get(key)]
    details += ["the head of Fedoruk et al."] * (train["head"] == "fedoruk")
    yield (
        f"In each scenario we trained {listing(models)} with {count(study['seeds'], 'seed')} for "
        f"{'at most ' * bool(train.get('patience'))}{plain(train['epochs'])} epochs, using cross-entropy and "
        f"{_OPTIMISERS.get(optimiser, optimiser)} ({', '.join(details)})."
    )
    if train.get("patience"):
        yield f"Training stopped after {plain(train['patience'])} epochs without improvement."
    if train["min_steps"]:
        yield f"Epochs were lengthened where needed to give a run {plain(train['min_steps'])} steps."
    equal = train["effort"] == "equal"
    yield "Added images did not lengthen an epoch." if equal else "An epoch covered real and added images alike."
    yield f"Each run kept the epoch with the best validation {found.metric_name}."


def _search(found: Overview) -> Iterator[str]:
    trials, study = found.results.search, found.results.study
    if len(trials):
        halving = ", with successive halving" * bool(study["search"]["halving"])
        ranges = "; values in ranges were proposed in batches by Optuna's TPE sampler" * _has_range(study)
        yield f"Searched settings were chosen on the validation set in {count(len(trials), 'trial')}{halving}{ranges}."


def _has_range(value: Any) -> bool:
    if isinstance(value, dict):
        return any(isinstance(value.get(form), list) for form in ("range", "integers")) or _has_range([*value.values()])
    return isinstance(value, list) and any(map(_has_range, value))


def _statistics(found: Overview) -> Iterator[str]:
    study, versions = found.results.study, found.results.provenance["versions"]
    if len(found.verdicts):
        yield (
            f"Scenarios were compared with their baselines in {found.metric_name} by the Obuchowski-Rockette test with "
            "Hillis's degrees of freedom, taking seeds as readers and patients (or else images) as cases, with Holm's "
            "correction at the 5 % level. They counted as equivalent if the 95 % interval of their difference lay "
            f"within ±{amount(study['margin'], found.metric, sign='')}. The runs that were best on validation were "
            "also compared by the Stuart-Maxwell test and the exact McNemar test."
        )
    if study["saliency"] != "none":
        yield f"Saliency maps were made with {'Grad-CAM' if study['saliency'] == 'grad-cam' else 'input gradients'}."
    names = {"raybench": "raybench", "torch": "PyTorch", "timm": "timm", "ray": "Ray"}
    if software := [f"{title} {versions[name]}" for name, title in names.items() if name in versions]:
        yield f"We used {listing(software)}."
