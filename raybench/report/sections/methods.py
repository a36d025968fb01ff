"""How the results came about, in paragraphs for a paper."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from raybench.report import audit
from raybench.report.blocks import Block
from raybench.report.overview import Overview, repeats
from raybench.report.sections.search import winning_settings
from raybench.report.wording import amount, count, listing, plain
from raybench.results.notes import Note
from raybench.results.tables import CROSS_VALIDATION, MARKED

_VIEWS = {
    "full": "used whole",
    "crop": "cropped to the box around their mask",
    "masked": "cropped to the box around their mask with all outside the mask blacked out",
}
_KINDS = {
    "duplicate": "duplicates of real images",
    "classical": "randomly transformed real images",
    "stylegan2-ada": "images from a class-conditional StyleGAN2-ADA",
    "cgan": "images from a conditional GAN",
    "diffusion": "images from a class-conditional diffusion model (EDM) with classifier-free guidance",
    "folder": "images made elsewhere",
}
_MAIN_SETTINGS = (
    "geometry zoom brightness flip noise kimg resolution batch_size lr guidance sampling_steps patience classes"
)
"""What a reader needs of a built-in source. The resolved study has the rest."""
_WORDS = {
    "lr": "learning rate",
    "adam": "Adam",
    "adamw": "AdamW",
    "sgd": "SGD with momentum",
    "rmsprop": "RMSprop",
}


def methods(overview: Overview) -> Iterator[Block]:
    for parts in ((_data, _audit, _images), (_scenarios, _sources), (_training, _search), (_scoring, _statistics)):
        yield " ".join(sentence for part in parts for sentence in part(overview))


def _data(overview: Overview) -> Iterator[str]:
    results = overview.results
    samples = results.samples

    def size(*splits: str) -> str:
        own = samples[samples["split"].isin(splits)]
        images = count(len(own), "image")
        return images if overview.leakage else f"{images} of {count(own['group'].nunique(), 'patient')}"

    used = ("train", "val", "test", CROSS_VALIDATION)
    labels = samples.loc[samples["split"].isin(used), "label"].value_counts().sort_index()
    classes = listing([f"{n:,} of class {label}" for label, n in labels.items()], 12) if len(labels) else "none"
    yield f"We used {size(*used)}, in {len(labels)} classes ({classes})."
    if results.provenance["synthetic"]:
        yield "All were generated phantoms."
    if overview.folds:
        yield (
            f"They were divided into {overview.folds} stratified folds for cross-validation, so that each image was "
            "tested once. Each fold had a validation set of its own, taken from its training images, and every "
            "search and generator was repeated within the fold."
        )
    else:
        yield f"The training set had {size('train')}, the validation set {size('val')} and the test set {size('test')}."
    for name in results.study["data"]["external"]:
        only = f", all of the class {overview.one_class[name]}" if name in overview.one_class else ""
        yield f"Models were also tested on the external set {name} ({size(name)}{only})."


def _audit(overview: Overview) -> Iterator[str]:
    results = overview.results
    where = "fold" if overview.folds else "split"
    yield from (_sentence(note) for note in results.notes if note.topic == "patients")
    if overview.leakage:
        yield (
            f"Duplicate images were kept in one {where}. Patient identifiers were not available for all images, so "
            "images of one patient may lie in both training and test sets."
        )
    else:
        yield f"All images of a patient, and all duplicates of an image, were kept in one {where}."
        if len(results.duplicates):
            yield "Any patients who shared a picture were counted as one."
    exclusions = [_sentence(note) for note in results.notes if note.topic == "excluded"]
    yield from exclusions
    if not exclusions and (excluded := int((results.samples["split"] == "excluded").sum())):
        yield f"We excluded {count(excluded, 'further image')}."
    for probe in overview.shortcuts:
        yield audit.shortcut_sentence(probe)


def _sentence(note: Note) -> str:
    """In prose, and without its pointer to a setting, which a paper's reader cannot follow."""
    if match := re.fullmatch(r"(Image|Row)s (?:excluded|left out) \((.*)\): ([\d,]+)", note.text):
        return f"We excluded {count(int(match[3].replace(',', '')), match[1].lower())} ({match[2]})."
    return re.sub(r" \(see [\w.]+\)", "", note.text) + "."


def _images(overview: Overview) -> Iterator[str]:
    data = overview.results.study["data"]
    colour = "colour" if data["colour"] else "grey"
    resized = "padded to a square and resized" if data.get("pad") else "resized"
    yield f"Images were {_VIEWS[data['view']]}, and {resized} to {data['size']} × {data['size']} pixels in {colour}."
    if segmenter := overview.results.provenance["segmenter"]:
        yield f"Missing masks were predicted by a U-Net (Dice {segmenter['dice']:.3f} on held-out images)."
    if marks := data["marks"]:
        how = "found by a detector" if marks["source"] == "detect" else "taken from a list"
        apart = ", where they were also scored on their own" if MARKED in overview.splits else ""
        yield (
            f"Images with annotation marks, {how}, were kept out of training, and up to {marks['test']:,} of each "
            f"class joined the test set{apart}."
        )


def _scenarios(overview: Overview) -> Iterator[str]:
    scenarios = overview.scenarios
    whole = {name: own for name, own in scenarios.items() if own["fraction"] == 1}
    repeated = {
        name: own["fraction"]
        for name, own in scenarios.items()
        if name not in whole and any(overview.alike(name, other, but="fraction") for other in whole)
    }
    described = [f"{name} ({_scenario(overview, own)})" for name, own in scenarios.items() if name not in repeated]
    yield f"We compared {count(len(described), 'scenario')}: {listing(described)}."
    if repeated:
        shares = listing([f"{100 * fraction:g} %" for fraction in sorted(set(repeated.values()))])
        yield f"Scenarios were repeated on {shares} of the training set, with sources fitted on that part alone."


def _scenario(overview: Overview, scenario: dict[str, Any]) -> str:
    parts = [f"the source {source} {_amount(size)}" for source, size in scenario["add"].items()]
    if scenario.get("real") is False:
        parts.append("no real images")
    if transform := scenario["transform"]:
        steps = transform if isinstance(transform, list) else [transform]
        parts.append(f"transforms redrawn every epoch: {', then '.join(map(_transform, steps))}")
    if scenario["train"]:
        parts.append(_settings(scenario["train"]))
    parts = parts or ["real images only"]
    if scenario["view"] != overview.results.study["data"]["view"]:
        parts.append(f"images {_VIEWS[scenario['view']]}")
    if scenario["fraction"] != 1:
        parts.append(f"{100 * scenario['fraction']:g} % of the training set")
    if scenario["seed_offset"]:
        parts.append("other seeds")
    return "; ".join(parts)


def _transform(step: str | dict[str, Any]) -> str:
    """As albumentations would be called."""
    if isinstance(step, str):
        return step
    ((name, arguments),) = step.items()
    if not isinstance(arguments, dict):
        return name
    return f"{name}({', '.join(f'{key}={value}' for key, value in arguments.items())})"


def _amount(size: Any) -> str:
    if not isinstance(size, str):
        return f"adds an amount chosen from {plain(size)}"
    if size.startswith("balance"):
        times = size.removeprefix("balance").strip().removesuffix("x")
        return f"fills every class to {times} times the largest" if times else "fills every class to the largest"
    return f"adds {size[:-1]} times each class's size" if size.endswith("x") else f"adds {size} images per class"


def _settings(values: Mapping[str, Any]) -> str:
    given = {key: value for key, value in values.items() if value is not None}
    given |= {
        key: listing(list(map(plain, value))) for key, value in given.items() if isinstance(value, list) and value
    }
    return plain({_WORDS.get(key, key.replace("_", " ")): value for key, value in given.items()})


def _sources(overview: Overview) -> Iterator[str]:
    study, snapshots = overview.results.study, overview.results.snapshots
    for name in dict.fromkeys(source for scenario in overview.scenarios.values() for source in scenario["add"]):
        source = study["sources"][name]
        kind = source["kind"]
        keys = _MAIN_SETTINGS.split() if kind in _KINDS else [key for key in source if key != "kind"]
        settings = _settings({key: source[key] for key in keys if key in source})
        supplied = _KINDS.get(kind, f"images made by the method {kind}")
        yield f"The source {name} supplied {supplied}" + (f" ({settings})." if settings else ".")
    trained = snapshots.dropna(subset="kimg")
    for name, own in trained.groupby("source", sort=False):
        often = {"fold": "in each fold", "replicate": "for each seed"}
        times = listing([often[column] for column in repeats(own)] or ["once"])
        chosen = sorted(set(own.loc[own["selected"], "kimg"]))
        span = " to ".join(dict.fromkeys(map(plain, chosen[:1] + chosen[-1:])))
        yield (
            f"The generator of {name} was trained {times}, on training images only, and its snapshot with the lowest "
            f"mean FID over the classes was used ({span} thousand images shown; features of {own['features'].iloc[0]})."
        )
        if "copied" in own and own["copied"].notna().any():
            yield "Its samples were made once for all runs that used it, without those that copied a training image."


def _training(overview: Overview) -> Iterator[str]:
    study = overview.results.study
    train = study["train"]
    models = []
    for model in study["models"]:
        weights = {"pretrained": "pretrained", "none": "random"}.get(model["weights"], "given")
        own = _settings({key: value for key, value in model.items() if key in train})
        models.append(f"{model['name']} ({', '.join(filter(None, [f'from {weights} weights', own]))})")
    optimiser = plain(train["optimizer"])
    keys = ("lr", "batch_size", "weight_decay", "label_smoothing", "class_weights", "mixup")
    details = _settings({key: train[key] for key in keys if train.get(key)})
    epochs = f"at most {plain(train['epochs'])}" if train["patience"] else plain(train["epochs"])
    yield (
        f"In each {'fold and ' if overview.folds else ''}scenario we trained {listing(models)} with "
        f"{count(study['seeds'], 'seed')} for {epochs} epochs, using cross-entropy and "
        f"{_WORDS.get(optimiser, optimiser)} ({details})."
    )
    if train["lr"] is None and "lr" in (runs := overview.results.runs):
        rates = [f"{plain(sorted(set(own)))} for {model}" for model, own in runs.groupby("model")["lr"]]
        yield f"The learning rate was {listing(rates)}."
    sentences = {
        (
            "schedule",
            "cosine",
        ): "The learning rate followed a cosine schedule after a warm-up of 10 % of the steps.",
        ("freeze", True): "The backbone was frozen, and only the head was trained.",
        ("head", "fedoruk"): "The head was that of Fedoruk et al.",
        ("head_init", "zero"): "The output layer was initialised at zero.",
        ("effort", "equal"): "Added images did not lengthen an epoch, so all scenarios had the same number of steps.",
        ("effort", "per-scenario"): "An epoch covered real and added images alike.",
        ("keep", "last"): "Each run was tested as it was after its last epoch.",
        ("keep", "best"): f"Each run kept the epoch with the best validation {overview.metric_name}.",
    }
    yield from (sentence for (key, value), sentence in sentences.items() if train[key] == value)
    if train["patience"]:
        yield f"Training stopped after {plain(train['patience'])} epochs without improvement."
    if train["min_steps"]:
        yield f"Epochs were lengthened where needed to give a run {plain(train['min_steps'])} steps."


def _search(overview: Overview) -> Iterator[str]:
    trials, study = overview.results.search, overview.results.study
    if trials.empty:
        return
    halving = ", with successive halving" if study["search"]["halving"] else ""
    ranges = "; values in ranges were proposed in batches by Optuna's TPE sampler" if _has_range(study) else ""
    tried = count(len(trials), "trial")
    yield f"Searched settings were chosen by validation {overview.metric_name} in {tried}{halving}{ranges}."
    for title, winners in winning_settings(overview):
        choices = [f"{winner} ({listing(where)})" if any(where) else winner for winner, where in winners.items()]
        yield f"For {title} the search chose {'; '.join(choices)}."


def _has_range(value: Any) -> bool:
    if isinstance(value, dict):
        return any(isinstance(value.get(form), list) for form in ("range", "integers")) or _has_range([*value.values()])
    return isinstance(value, list) and any(map(_has_range, value))


def _scoring(overview: Overview) -> Iterator[str]:
    study = overview.results.study
    if not overview.splits:
        return
    subject = f", with {overview.positive} as the positive class" if overview.positive else ""
    runs = "seeds and folds" if overview.folds else "seeds"
    yield f"The primary metric was {overview.metric_name} per {study['score_by']}{subject}, averaged over {runs}."
    if study["score_by"] == "patient":
        yield "A patient's probabilities were averaged over their images, separately for each true class that they had."
    yield "Thresholds for sensitivity and specificity maximised Youden's index on each run's validation images."


def _statistics(overview: Overview) -> Iterator[str]:
    study, versions = overview.results.study, overview.results.provenance["versions"]
    if len(overview.verdicts):
        cases = "patients, or images where these were unknown" if overview.leakage else "patients"
        first = "the Obuchowski-Rockette test with Hillis's degrees of freedom, taking seeds as readers"
        if overview.folds:
            first = "a paired t-test over the folds"
            if study["data"]["external"]:
                first += " (on external sets, the Obuchowski-Rockette test with folds as readers)"
        margin = amount(study["margin"], overview.metric, sign="")
        yield (
            f"Each scenario was compared with its baselines by two tests: {first}, and a z-test with the jackknife "
            f"variance over {cases}. We report the larger two-sided p-value, with Holm's correction at the 5 % level, "
            f"and the wider 95 % interval. A scenario counted as equivalent if that interval lay within ±{margin}, "
            f"and as bringing no gain if it ended below +{margin}."
        )
    if study["saliency"] != "none":
        yield f"Saliency maps were made with {'Grad-CAM' if study['saliency'] == 'grad-cam' else 'input gradients'}."
    names = {"raybench": "raybench", "torch": "PyTorch", "timm": "timm", "ray": "Ray"}
    if software := [f"{title} {versions[name]}" for name, title in names.items() if name in versions]:
        yield f"We used {listing(software)}."
