"""How many threads to use."""

import os
from typing import Annotated

from pydantic import Field

Threads = Annotated[
    int | None,
    Field(
        ge=1,
        le=1024,
        description="How many threads to use; by default, one a core. Results do not depend on it.",
    ),
]


def usable_cores() -> int:
    """How many cores this process may run on."""
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1
