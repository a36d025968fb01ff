"""How a results folder's provenance and study are encoded."""

from __future__ import annotations

import json
from hashlib import sha256

import yaml

from raybench.storage.store import Json

FORMAT = 4


def parse_provenance(content: bytes | None) -> Json | None:
    """None if it is absent or damaged, or another program's file of the same name."""
    try:
        provenance = json.loads(content or b"")
    except ValueError:
        return None
    match provenance:
        case {"format": int(number), "versions": {"raybench": _}} if number >= 2:
            return dict(provenance)
    return None


def study_yaml(study: Json) -> str:
    return yaml.safe_dump(study, sort_keys=False, allow_unicode=True)


def checksum(content: bytes) -> str:
    return sha256(content).hexdigest()
