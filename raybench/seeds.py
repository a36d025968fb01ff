"""Random streams that are named rather than consumed in order, which makes resuming exact."""

from hashlib import sha256


def derive(*parts: int | str) -> int:
    """A 63-bit seed that depends on nothing but `parts`."""
    return int.from_bytes(sha256(repr([str(part) for part in parts]).encode()).digest()[:8]) >> 1
