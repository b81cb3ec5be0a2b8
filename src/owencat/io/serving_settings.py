"""The options that a test's file holds, before its bank is read."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from owencat.cat.design import Design
from owencat.common.errors import InputError, refuse
from owencat.content.demo import DEMO, demo_settings
from owencat.io.banks import BankOptions
from owencat.io.design import is_design, read_design
from owencat.io.serving_options import Hosting, Serving


def read_settings(source: str) -> tuple[dict[str, Any], dict[str, Any]]:
    """The options of a design file, a bank or the demo; and those of its `[serve]` table."""
    path = Path(source)
    if source == DEMO:
        stored = demo_settings()
    elif is_design(source):
        stored = read_design(path, Serving.model_fields)
    else:
        stored = {"bank": source}
    table = stored.pop("serve", {})
    if not isinstance(table, dict):
        raise InputError(f"{source}: serve is a table; write its options under a line [serve]")
    above = {"bank", *Design.model_fields, *BankOptions.model_fields}
    refuse(source, [f"move {key} above the line [serve]" for key in table if key in above])
    serving = Serving.of(table, f"{source}, [serve]").model_dump(exclude_unset=True)
    for key in ("roster", "media", "db"):
        if serving.get(key) and "://" not in serving[key]:
            serving[key] = str(path.parent / serving[key])
    name = re.sub(r"[^\w.-]+", "-", path.stem).strip(".-")[:64]
    return stored, {"name": name or "test"} | serving


def hosting_of(sources: Sequence[str], flags: dict[str, Any]) -> Hosting:
    """Merge the hosting options of the tests' files, which must agree. Flags override them."""
    options: dict[str, Any] = {}
    for source in sources:
        for key, value in Hosting.take(read_settings(source)[1]).items():
            if options.setdefault(key, value) != value and key not in flags:
                raise InputError(f"{source}: its {key} differs from another test's; give one flag")
    beside = str(Path(sources[0]).parent / "owencat.db")
    return Hosting.of({"db": beside} | options | flags)
