"""Read options from a TOML file."""

import tomllib
from collections.abc import Collection
from pathlib import Path
from typing import Any

from owencat.cat.design import FUNCTIONS, Design
from owencat.cat.synthetic import BUILT_IN
from owencat.common.errors import InputError, did_you_mean, refuse
from owencat.io.banks import BankOptions
from owencat.io.overwriting import check_input
from owencat.io.response_options import ResponseOptions
from owencat.studies.options import Conditioning, Replaying, Simulating

MOST_BYTES = 2**24
# `serve` is the server's own table, which it checks itself.
_MODELS = (Design, BankOptions, ResponseOptions, Simulating, Replaying, Conditioning)
_KEYS = {"bank", "serve"}.union(*(model.model_fields for model in _MODELS)) - FUNCTIONS
_FILES = ("bank", "attributes", "blueprint", "stimuli", "priors", "seen", "truth", "background")
_MAYBE_FILES = ("population", "key", "correlations")


def is_design(name: str) -> bool:
    """Whether this names a design file, where a bank could be named too."""
    return name.lower().endswith(".toml")


def read_design(path: str | Path, serving: Collection[str] = ()) -> dict[str, Any]:
    """The file's options. Files that it names are found from its own folder.

    `serving` has the keys of the `[serve]` table, to say where they go if they are astray.
    """
    path = Path(path)
    check_input(path)
    try:
        with path.open("rb") as file:
            data = file.read(MOST_BYTES + 1)
        if len(data) > MOST_BYTES:
            raise InputError(f"a design file holds at most {MOST_BYTES:,} bytes")
        options = tomllib.loads(data.decode("utf-8-sig"))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: a TOML file must be saved as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: {error}") from None
    unknown = [key for key in options if key not in _KEYS]
    refuse(str(path), [f"move {key} below a line [serve]" for key in unknown if key in serving])
    refuse(str(path), [f"{key} is not an option{did_you_mean(key, _KEYS)}" for key in unknown])
    for key in (*_FILES, *_MAYBE_FILES):
        name = options.get(key)
        if isinstance(name, str) and name not in BUILT_IN:
            beside = path.parent / name
            if key in _FILES or (len(name) < 256 and beside.is_file()):
                # The file is protected from being overwritten even if this command does not read
                # it.
                check_input(beside)
                options[key] = str(beside)
    return options
