"""The `owencat` command, and `python -m owencat`."""

import gc

from owencat.cli.main import main


def start() -> int:
    """Imports make many objects that never die; looking through them would slow every command."""
    gc.set_threshold(200_000)
    try:
        return main()
    finally:
        gc.freeze()


if __name__ == "__main__":
    raise SystemExit(start())
