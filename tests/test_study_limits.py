"""An oversized or absurd study file gets one short message, whatever it would have cost to read."""

import pytest
from studies import STUDY

from raybench import InputError
from raybench.study.files import read_study


def aliases(first, each, levels):
    return f"a0: &a0 {first}\n" + "".join(f"a{n + 1}: &a{n + 1} {each.replace('@', f'*a{n}')}\n" for n in range(levels))


CASES = {
    "laughs": (aliases("[x]", "[@,@,@,@,@,@,@,@,@]", 12), "aliases written out"),
    "merges": (aliases("{k: v}", "{<<: [@,@,@,@,@,@,@,@,@]}", 12), "aliases written out"),
    "long text, repeated": (aliases("x" * 20_000, "[@,@,@,@,@,@,@,@,@]", 2), "aliases written out"),
    "a chain of aliases": (aliases("[x]", "[@]", 1500), "levels deep"),
    "a cycle": ("data: &a {path: *a}", "its own anchor"),
    "brackets": ("data: " + "[" * 2000 + "]" * 2000, "levels deep"),
    "keys": ("scenarios:\n" + "".join(f"  s{n}:\n" for n in range(2001)), "more than 2,000 keys"),
    "bytes": ("#" * 1_000_001, "too large"),
    "combinations": (STUDY + f"fractions: {[n / 1000 for n in range(1, 300)]}", "1,000 combinations"),
    "amount": (STUDY.replace("copies: balance", "copies: " + "9" * 400), "scenarios.balanced.add"),
    "multiple": (STUDY.replace("copies: balance", "copies: " + "9" * 400 + "x"), "scenarios.balanced.add"),
    "integer": (STUDY.replace("epochs: 3", "epochs: " + "9" * 400), "train.epochs"),
    "tagged integer": (STUDY.replace("epochs: 3", "epochs: !!int " + "9" * 5000), "train.epochs"),
    "real": (STUDY.replace("kimg: 0.16", "kimg: 1e300"), "sources.stylegan.kimg"),
    "infinity": (STUDY.replace("val: 6", "val: 1e999"), "data.split.val"),
    "in a grid": (STUDY.replace("epochs: 3", "lr: {grid: [1, 1e99]}"), "train.lr"),
    "in a transform": (STUDY.replace("none: {}", "none: {transform: {Rotate: {limit: 1e999}}}"), "Rotate.limit"),
    "a date": (STUDY + "name: !!timestamp 2020-13-45", "line 16"),
    "a no-break space": (STUDY.replace("seeds: ", "seeds:\xa0"), "line 14 has a no-break space"),
    "a long key": (STUDY + "? " + "k" * 50_000, "unknown key"),
}


@pytest.mark.parametrize("case", CASES)
def test_it_is_refused(case, tmp_path):
    content, message = CASES[case]
    (tmp_path / "s.yaml").write_text(content)
    with pytest.raises(InputError, match=message) as refusal:
        read_study(tmp_path / "s.yaml")
    assert len(str(refusal.value)) < 1300


def test_ordinary_aliases_long_lists_and_large_seeds_are_read(tmp_path):
    excluded = [f"images/{n}.png" for n in range(3000)]
    (tmp_path / "s.yaml").write_text(
        f"data: {{path: x, split: {{seed: 20270104123456}}, exclude: {excluded}}}\n"
        "train: &t {epochs: 2, lr: 0.5}\nscenarios: {a: {train: &u {<<: *t, lr: 0.1}}, b: {train: {<<: *u}}}"
    )
    study = read_study(tmp_path / "s.yaml")
    assert (study.scenarios["b"].train.epochs, study.scenarios["b"].train.lr) == (2, 0.1)
    assert (list(study.data.exclude), study.data.split.seed) == (excluded, 20270104123456)
