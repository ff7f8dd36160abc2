"""Seeds that depend on the names of a computation, and not on the order of execution."""

import hashlib
import json


def derive_seed(seed: int, *purpose: str | int) -> int:
    """Return a 31-bit seed for one purpose, such as ``(study, method, split)``."""
    digest = hashlib.sha256(json.dumps([seed, *purpose]).encode()).digest()
    return int.from_bytes(digest[:4], "little") >> 1
