"""Imports point down the layers of docs/architecture.md."""

import ast
import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "raybench"
LAYERS = [
    ["cli"],
    ["sweep"],
    ["pipeline"],
    ["report", "study"],
    ["segment", "quality", "classify"],
    ["sources"],
    ["data"],
    ["augment", "nn"],
    ["stats"],
    ["results"],
    ["engine"],
    ["storage"],
    ["hardware"],
    ["config"],
    ["errors", "seeds"],
]
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names}


def imports():
    """Each file below the top level's entry points, with each module that it imports anywhere."""
    for file in PACKAGE.rglob("*.py"):
        home = file.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(file.read_text())) if not home.startswith("__") else ():
            if isinstance(node, ast.Import):
                yield from ((file, home, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from ((file, home, f"{node.module}.{alias.name}") for alias in node.names)


def test_imports_point_down():
    found = [(file, home, re.match(r"raybench\.(\w+)", module)) for file, home, module in imports()]
    own = [(file, home, match[1]) for file, home, match in found if match and match[1] != home]
    assert len(own) > 300
    assert [(str(file), to) for file, home, to in own if DEPTH[to] <= DEPTH[home]] == []


def test_only_the_engine_imports_ray():
    assert {home for _, home, module in imports() if module.partition(".")[0] == "ray"} == {"engine"}


def test_the_top_level_is_small():
    assert len(list(PACKAGE.glob("*.py"))) <= 8
