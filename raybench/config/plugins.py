"""Plug-ins: the user's own Python files, which travel with the work and run in every process."""

from __future__ import annotations

import linecache
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from importlib.util import decode_source
from pathlib import Path
from types import ModuleType
from typing import Annotated, Any

from pydantic import AfterValidator, PlainSerializer, PlainValidator, ValidationInfo

from raybench.config.settings import Many, located
from raybench.errors import PLUGIN_MODULE, InputError, first_line

MAX_BYTES = 1_000_000
_loaded: dict[Plugin, ModuleType] = {}


@dataclass(frozen=True)
class Plugin:
    """A file's name and code. Unpickling it loads it, so it must be pickled before anything that it defines."""

    name: str
    code: str
    path: str | None = field(default=None, compare=False)
    """Where it was read, if on this machine."""

    @property
    def digest(self) -> str:
        return sha256(self.code.encode()).hexdigest()[:24]

    def load(self) -> Plugin:
        """Run its code as a module, unless it has been loaded already."""
        if self in _loaded:
            return self
        module = ModuleType(PLUGIN_MODULE + self.digest)
        sys.modules[module.__name__] = module
        linecache.cache[self.name] = len(self.code), None, self.code.splitlines(True), self.name  # for tracebacks
        try:
            exec(compile(self.code, self.name, "exec", dont_inherit=True), vars(module))
        except (Exception, SystemExit) as error:
            raise InputError(first_line(error)) from None
        _loaded[self] = module
        return self

    def portable(self) -> Plugin:
        """Without its path, so that it is written as its code."""
        return Plugin(self.name, self.code)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (self.name, self.code)


def activate(plugins: Sequence[Plugin]) -> tuple[Plugin, ...]:
    """Load `plugins` in place of those of any earlier study."""
    if list(_loaded) != list(plugins):
        _loaded.clear()
    return tuple(plugin.load() for plugin in plugins)


def loaded() -> tuple[Plugin, ...]:
    """To be pickled for another process."""
    return tuple(_loaded)


def defined() -> dict[str, object]:
    """The top-level names of the loaded plug-ins."""
    return {name: value for module in _loaded.values() for name, value in vars(module).items()}


def version(thing: object) -> str | None:
    """The digest of the plug-in that defined a class or function, or None if no plug-in did."""
    module = str(getattr(thing, "__module__", ""))
    return module.removeprefix(PLUGIN_MODULE) if module.startswith(PLUGIN_MODULE) else None


def _unpickled(name: str, code: str) -> Plugin:
    return Plugin(name, code).load()


def _read(given: Any, info: ValidationInfo) -> Plugin:
    match given:
        case Plugin():
            return given
        case {"name": str(name), "code": str(code)}:
            return Plugin(name, code)
        case str() | Path():
            file = Path(located(str(given), info))
            if not file.is_file() or file.stat().st_size > MAX_BYTES:
                raise ValueError(f"{file} is not a Python file of at most {MAX_BYTES:,} bytes")
            try:
                return Plugin(file.name, decode_source(file.read_bytes()), str(file))
            except (SyntaxError, UnicodeError):
                raise ValueError(f"{file} is not UTF-8 text; save it as UTF-8") from None
    raise ValueError(f"should be the path of a Python file, not {given!r:.80}")


def _written(plugin: Plugin) -> str | dict[str, str]:
    return plugin.path or {"name": plugin.name, "code": plugin.code}


Plugins = Annotated[Many[Annotated[Plugin, PlainValidator(_read), PlainSerializer(_written)]], AfterValidator(activate)]
"""A study's `plugins`. Validating them loads them."""
