"""Results with every table filled, as if from a sweep. Whatever is private holds the word `secret`."""

import json
from io import BytesIO
from itertools import combinations, combinations_with_replacement, product

import numpy as np
import pandas as pd
import simulated
from PIL import Image

from raybench.results.formats import FORMAT
from raybench.results.loading import Results
from raybench.results.names import picture_name
from raybench.results.notes import Note
from raybench.results.tables import DERIVED, MARKED, MEASURED, table
from raybench.stats.comparison import compare

RUN = ["model", "scenario", "seed"]
TRAIN = {"epochs": 6, "batch_size": 32, "lr": 0.001, "optimizer": "adam", "head": "linear", "effort": "equal"}
TRAIN |= {"schedule": "constant", "keep": "best", "freeze": False, "head_init": "random"}
SOURCES = {
    "warp": {"kind": "classical", "zoom": {"grid": [10, 15, 20]}},
    "cgan": {"kind": "cgan", "kimg": 3, "patience": 2},
    "diffusion": {"kind": "folder", "path": "/secret/made elsewhere secret"},
}


def scenario(skill, against=("none",), **settings):
    usual = {"add": {}, "seed_offset": 0, "view": None, "fraction": 1.0, "transform": None, "train": {}}
    return usual | {"skill": skill, "against": list(against)} | settings


def three(plain="none", tuned="classical", generated="gan"):
    """The second helps, and the third, a GAN, harms."""
    return {
        plain: scenario(1.5, []),
        tuned: scenario(3, [plain], add={"warp": "2x"}),
        generated: scenario(0.3, [plain], add={"cgan": "balance 2x"}),
    }


def eight():
    """With a control, a joint search, and a GAN that helps more on a quarter of the data."""
    return {
        "none": scenario(1.5, []),
        "again": scenario(1.5, seed_offset=100),
        "classical": scenario(3, add={"warp": "2x"}, train={"lr": {"range": [1e-4, 1e-2], "log": True}}),
        "gan": scenario(1.6, ["none", "classical"], add={"cgan": "balance"}),
        "diffusion": scenario(0.5, add={"diffusion": "200"}),
        "online": scenario(1.7, transform=["CLAHE", {"Rotate": {"limit": 3}}], view="masked", train={"mixup": 0.2}),
        "none @ 25%": scenario(0.6, [], fraction=0.25),
        "gan @ 25%": scenario(1.5, ["none @ 25%"], add={"cgan": "balance"}, fraction=0.25),
    }


def results(folder, scenarios, classes=("covid", "normal", "viral"), *, marks=False, positive=None, **options):
    """`options` are those of `simulated.predictions`."""
    skills = {name: own["skill"] for name, own in scenarios.items()}
    scenarios = {name: {key: own[key] for key in own if key != "skill"} for name, own in scenarios.items()}
    predictions = simulated.predictions(skills, classes=classes, **options)
    predictions = predictions.assign(sample_id="secret-" + predictions.sample_id, group="secret-" + predictions.group)
    samples = _samples(predictions, classes, marks)
    again = predictions[predictions.sample_id.isin(samples.sample_id[samples.marked])].assign(split=MARKED)
    against = {name: own["against"] for name, own in scenarios.items()}
    comparison = compare(pd.concat([predictions, again]), against=against, positive=positive)
    runs = _runs(predictions, scenarios, comparison.best)
    tables = {"samples": samples, "predictions": predictions, "runs": runs, "failures": []}
    tables |= _audit(classes) | _training(runs, scenarios) | _sources(scenarios, classes, runs.model[0])
    if folds := options.get("folds"):
        tables |= _in_folds(tables, folds)
    study = _study(scenarios, runs, set(predictions.split) - {"val", "test"}, marks, positive)
    provenance = _provenance(study) | {"pictures": _pictures(folder, classes, comparison.best)}
    measured = {name: table(name, tables[name]) for name in MEASURED}
    return Results(folder, study, provenance, **measured, **{name: getattr(comparison, name) for name in DERIVED})


def _in_folds(tables, folds):
    """Each fold's sources are like the first's, but that the second fold's search has another winner."""
    each = pd.DataFrame({"fold": range(folds)})
    repeated = {
        name: pd.DataFrame(tables[name]).merge(each, how="cross")
        for name in ("search", "snapshots", "fidelity", "similarity", "copies")
    }
    search = repeated["search"]
    search["zoom"] = search.zoom.mask(search.fold == 1, 35 - search.zoom)
    tested = tables["predictions"].query("split == 'test'").groupby("sample_id").fold.first()
    samples = tables["samples"].query("split not in ('train', 'val')")
    samples = samples.assign(
        fold=samples.sample_id.map(tested), split=samples.split.replace("test", "cross-validation")
    )
    return repeated | {"samples": samples}


def _study(scenarios, runs, external, marks, positive):
    data = {"path": "/secret/chests", "size": 64, "view": "crop", "colour": False, "group": r"secret(\d+)"}
    data |= {
        "exclude": ["secret-*.png"],
        "external": {name: {"path": "/secret/other", "classes": {}} for name in sorted(external)},
        "marks": {"source": "secret.txt", "test": 200} if marks else None,
        "segmenter": {"pairs": "/secret/pairs", "encoder": {"name": "resnet34", "weights": "/secret/encoder.pt"}},
    }
    return json.loads(json.dumps({
        "name": "simulated", "data": data, "sources": SOURCES, "scenarios": scenarios,
        "models": [{"name": name, "weights": "/secret/weights.pt"} for name in runs.model.unique()],
        "train": TRAIN | {"min_steps": 0, "patience": 3}, "seeds": runs.seed.nunique(),
        "metric": "balanced_accuracy", "positive": positive, "margin": 0.01,
        "saliency": "grad-cam", "score_by": "image",
        "search": {"halving": True}, "quality": {"features": {"name": "inception", "weights": "/a/secret.pth"}},
    }))  # fmt: skip


def _provenance(study):
    return {
        "format": FORMAT,
        "created": "2025-01-01",
        "synthetic": True,
        "data_fingerprint": "abc123",
        "notes": [
            Note("Patient leakage is unchecked", topic="leakage").stored(),
            Note("2 files were skipped", ("secret.txt", "a secret.doc"), "reading").stored(),
        ],
        "fitted": ["The GAN was sized for a CPU."],
        "segmenter": {"dice": 0.951, "held_out": 20, "trained": 80},
        "versions": {"raybench": "0.1.0"},
        "hardware": {"cores": 2, "hosts": "secret-host"},
        "study": study,
    }


def _samples(predictions, classes, marks):
    held_out = predictions.drop_duplicates("sample_id")[["sample_id", "label", "group", "split"]]
    rest = [{"sample_id": f"secret-{n}", "label": classes[n % len(classes)], "split": "train"} for n in range(240)]
    rest.append({"sample_id": "secret-x", "label": classes[0], "split": "excluded", "note": "shows secret-1"})
    samples = pd.concat([held_out, pd.DataFrame(rest)], ignore_index=True)
    marked = (samples.split == "test") & (samples.index % 3 == 0) & marks
    return samples.assign(path=samples.sample_id + ".png", marked=marked, group=samples.group.fillna(samples.sample_id))


def _runs(predictions, scenarios, best):
    runs = predictions[best.columns].drop_duplicates(ignore_index=True)
    real = runs.scenario.map({name: round(240 * own["fraction"]) for name, own in scenarios.items()})
    chosen = runs.apply(tuple, axis=1).isin(set(best.apply(tuple, axis=1)))
    improving = (runs.scenario == list(scenarios)[1]) & (runs.seed < 2)
    return runs.assign(host="secret-host", steps=60, epoch=5, real=real, added=0, seconds=10.0).assign(
        best=chosen, improving=improving
    )


def _audit(classes):
    pair = {"sample_a": "secret-0", "label_a": classes[0], "split_a": "train", "split_b": "train"}
    probes = [("file properties", 0.95, 0.92, 0.97), ("border", 1 / len(classes) + 0.02, 1 / len(classes) + 0.01, 0.6)]
    return {
        "duplicates": [
            pair | {"sample_b": "secret-twin", "label_b": classes[0], "exact": True},
            pair | {"sample_b": "secret-rival", "label_b": classes[1], "exact": False},
        ],
        "shortcuts": pd.DataFrame(probes, columns=["probe", "score", "ci_low", "ci_high"]).assign(
            images=240, chance=1 / len(classes)
        ),
    }


def _training(runs, scenarios):
    epochs = runs.filter([*RUN, "fold"]).merge(pd.DataFrame({"epoch": range(1, 7)}), how="cross")
    loss = 1 / epochs.epoch + np.random.default_rng(0).uniform(0, 0.1, len(epochs))
    return {
        "epochs": epochs.assign(train_loss=loss, val_loss=loss + 0.2, train_accuracy=1 - loss / 2).assign(
            val_accuracy=0.9 - loss / 2
        ),
        "attention": runs.filter([*RUN, "fold"]).assign(
            split="test", method="grad-cam", images=50, area=0.3, inside=0.5 + runs.seed / 50
        ),
    }


def _sources(scenarios, classes, model):
    rows = {name: [] for name in ("search", "snapshots", "fidelity", "similarity", "copies")}
    rows["distances"] = [
        {"label_a": a, "label_b": b, "features": "inception (secret.pth)", "fid": 55.5, "kid": 0.05}
        for a, b in combinations(classes, 2)
    ]
    for a, b in combinations_with_replacement(classes, 2):
        rows["similarity"] += _histograms({"set_a": a, "set_b": b}, 0 if a == b else 5)
    for name, own in scenarios.items():
        trials = [(10, 0.70, 3), (15, 0.81, 9), (20, 0.80, 9)]
        trials = [{"zoom": zoom, "score": score, "epochs": n, "selected": zoom == 15} for zoom, score, n in trials]
        trials = [trial | {"model": model, "scenario": name, "seconds": 4.0} for trial in trials]
        if "lr" in own["train"]:
            rows["search"] += [trial | {"zoom": None, "lr": trial["zoom"] / 7e3} for trial in trials[1:]]
        for source in own["add"]:
            fitted = {"source": source, "view": "crop", "fraction": own["fraction"]}
            if source == "warp":
                rows["search"] += [fitted | trial for trial in trials]
                continue
            for (n, label), kimg in product(enumerate(classes), [1, 2, 3] if source == "cgan" else [np.nan]):
                scores = {"fid": (90 + 20 * n) / np.fmin(kimg, 3), "kid": 0.1, "features": "inception (secret.pth)"}
                snapshot = {"label": label, "kimg": kimg, "seconds": 100 * kimg, "selected": kimg not in (1, 2)}
                rows["snapshots"].append(fitted | scores | snapshot)
            for label in classes:
                rows["similarity"] += _histograms(fitted | {"set_a": label, "set_b": label}, 10 * own["fraction"])
                scores = {"fid": 99, "kid": 0.1, "density": 0.9, "coverage": 0.2 if source == "diffusion" else 0.6}
                held_out = {"held_out_fid": 70, "held_out_kid": 0, "held_out_density": 1, "held_out_coverage": 0.8}
                rows["fidelity"].append(fitted | {"label": label, "images": 20} | scores | held_out)
                copies = 2 * (source == "diffusion")
                rows["copies"].append(
                    fitted | {"label": label, "samples": 100, "copies": copies, "share": copies / 100}
                )
    return rows


def _histograms(sets, shift):
    """Bell curves, each centred `20 + shift` bins from zero."""
    return [
        sets | {"metric": metric, "bin_low": n * width, "bin_high": (n + 1) * width, "count": count}
        for metric, width in (("rmse", 0.005), ("sre", 0.2), ("ssim", 0.01))
        for n in range(60)
        if (count := round(100 * np.exp(-(((n + 0.5 - 20 - shift) / 6) ** 2))))
    ]


def _pictures(folder, classes, best):
    rows = list(classes)
    sheets = [("real", "real", rows), ("source", "cgan", rows), ("nearest", "cgan", ["generated", "nearest"] * 2)]
    sheets += [("saliency", f"{row.model}, {row.scenario}", ["right", "wrong"]) for row in best.itertuples()]
    sheets += [("marks", "marks", ["marked"]), ("masks", "masks", ["drawn"])]
    for place, (_, _, labels) in enumerate(sheets):
        tile = np.add.outer(np.arange(32), np.arange(32)).astype(np.uint8) * 4
        Image.fromarray(np.tile(tile, (len(labels), 8))).save(png := BytesIO(), "PNG")
        (folder / picture_name(place)).parent.mkdir(parents=True, exist_ok=True)
        (folder / picture_name(place)).write_bytes(png.getvalue())
    return [{"kind": kind, "title": title, "rows": labels} for kind, title, labels in sheets]
