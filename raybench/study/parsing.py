"""Reading YAML as text, lists and mappings, within limits that no real study comes near."""

from __future__ import annotations

from typing import Any, ClassVar, NamedTuple

import yaml

from raybench.errors import InputError

MAX_BYTES = 1_000_000
MAX_VALUES = 100_000
MAX_KEYS = 2000
"""In one mapping."""
MAX_DEPTH = 32
_TAG = "tag:yaml.org,2002:"


def parse_yaml(text: str | bytes, origin: str) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        for mark in filter(None, [error.context_mark, error.problem_mark]):
            if "\N{NO-BREAK SPACE}" in (mark.get_snippet() or ""):
                raise InputError(f"{origin}, line {mark.line + 1} has a no-break space; type an ordinary one") from None
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{origin}{line}: {error.problem!s:.300}") from None
    except yaml.YAMLError:
        raise InputError(f"{origin} is not UTF-8 text; save it as UTF-8") from None


class _Extent(NamedTuple):
    """The size of a node with its aliases written out."""

    values: int
    characters: int
    depth: int


class _Loader(yaml.SafeLoader):
    """Leaves values as text for the schema to convert, so a class called `no` or `01` keeps its name."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }
    yaml_constructors: ClassVar[dict[Any, Any]] = {
        **{_TAG + name: yaml.SafeLoader.construct_yaml_str for name in ("str", "int", "float", "bool")},
        **{tag: yaml.SafeLoader.yaml_constructors[tag] for tag in (f"{_TAG}null", f"{_TAG}seq", f"{_TAG}map", None)},
    }

    def __init__(self, stream: str | bytes) -> None:
        super().__init__(stream)
        self._extents: dict[yaml.Node, _Extent] = {}
        self._depth = 0

    def compose_node(self, parent: yaml.Node | None, index: Any) -> Any:
        """Measures each node as it is read, before anything is built from it."""
        event = self.peek_event()  # type: ignore[no-untyped-call]
        if self._depth >= MAX_DEPTH:
            raise _error(f"it is nested more than {MAX_DEPTH} levels deep", event.start_mark)
        self._depth += 1
        node: Any = super().compose_node(parent, index)
        self._depth -= 1
        if not isinstance(event, yaml.AliasEvent):
            self._extents[node] = self._measured(node)
        elif node not in self._extents:
            raise _error("an alias stands inside its own anchor", event.start_mark)
        return node

    def _measured(self, node: yaml.Node) -> _Extent:
        if isinstance(node, yaml.MappingNode):
            _check_keys(node)
            inner = [self._extents[each] for pair in node.value for each in pair]
        elif isinstance(node, yaml.SequenceNode):
            inner = [self._extents[each] for each in node.value]
        else:
            inner = [_Extent(0, len(node.value), 0)]
        extent = _Extent(
            values=1 + sum(each.values for each in inner),
            characters=sum(each.characters for each in inner),
            depth=1 + max((each.depth for each in inner), default=0),
        )
        if extent.depth > MAX_DEPTH:
            raise _error(f"it is nested more than {MAX_DEPTH} levels deep", node.start_mark)
        if max(extent.values, len(self._extents)) > MAX_VALUES or extent.characters > MAX_BYTES:
            limits = f"{MAX_VALUES:,} values or {MAX_BYTES:,} characters"
            raise _error(f"with its aliases written out, it has more than {limits}", node.start_mark)
        return extent


def _check_keys(mapping: yaml.MappingNode) -> None:
    if len(mapping.value) > MAX_KEYS:
        raise _error(f"a mapping has more than {MAX_KEYS:,} keys", mapping.start_mark)
    seen = set()
    for key in (key for key, _ in mapping.value if isinstance(key, yaml.ScalarNode)):
        if key.value in seen:
            raise _error(f"'{key.value}' is given twice", key.start_mark)
        seen.add(key.value)


def _error(problem: str, mark: Any) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=mark)
