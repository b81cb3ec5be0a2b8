"""A built-in test of generated arithmetic. Its parameters are provisional: made up, not fitted."""

from collections.abc import Callable
from random import Random
from typing import Any

from owencat.cat.bank import Bank

DEMO = "demo"
_PER_KIND = 12
_Draw = Callable[[int, int], int]
# The kinds of question, from easy to hard. Each returns a calculation, its answer, and the size of
# a likely mistake, which is the gap between the options.
_KINDS: list[Callable[[_Draw], tuple[str, int, int]]] = [
    lambda r: (f"{(x := r(3, 9))} + {(y := r(2, 9))}", x + y, 1),
    lambda r: (f"{(x := r(11, 19))} − {(y := r(2, 7))}", x - y, 1),
    lambda r: (f"{(x := r(3, 9))} × {(y := r(4, 9))}", x * y, x),
    lambda r: (f"{(x := r(25, 69))} + {(y := r(16, 49))}", x + y, 10),
    lambda r: (f"{(x := r(6, 12)) * (y := r(6, 14))} ÷ {x}", y, 1),
    lambda r: (f"{(x := r(301, 842))} − {(y := r(157, 269))}", x - y, 10),
    lambda r: (f"{(x := r(13, 48))} × {(y := r(6, 9))}", x * y, 10),
    lambda r: (f"{5 * (x := r(3, 17))}% of {20 * (y := r(6, 19))}", x * y, x),
    lambda r: (f"{(x := r(7, 29))} + {(y := r(12, 19))} × {(z := r(6, 9))}", x + y * z, 10),
    lambda r: (f"{(x := r(23, 59))} × {(y := r(13, 29))}", x * y, 10),
    lambda r: (f"{(x := r(31, 69))}² − {(y := r(12, 29))}²", x * x - y * y, 20),
    lambda r: (f"{(x := r(112, 389))} × {(y := r(37, 89))}", x * y, 100),
]


def demo_bank() -> Bank:
    """The demo's bank, which has the same questions every time."""
    generator = Random(1971)

    def draw(low: int, high: int) -> int:
        """A random integer. Unlike `randint`, `random` gives the same in every Python version."""
        return low + int(generator.random() * (high - low + 1))

    rows: dict[str, tuple[Any, ...]] = {}
    for level, make in enumerate(_KINDS, 1):
        while len(rows) < level * _PER_KIND:
            text, answer, slip = make(draw)
            key = draw(0, min(3, (answer - 1) // slip))
            options = [answer + slip * (place - key) for place in range(4)]
            a, b = draw(1100, 1700) / 1000, (level - 6.5) / 2 + draw(-250, 250) / 1000
            rows[f"What is {text}?"] = (a, round(b, 3), "ABCD"[key], *options)
    slopes, difficulties, *cells = zip(*rows.values(), strict=True)
    # Ids in order of difficulty would tell examinees how they are doing.
    ids = [f"q{row * 89 % len(rows) + 1:03}" for row in range(len(rows))]
    attributes = {"stem": list(rows), **dict(zip(["key", *"ABCD"], cells, strict=True))}
    return Bank(slopes, difficulties, 0.25, metric=1.7, ids=ids, attributes=attributes)


def demo_settings() -> dict[str, Any]:
    """The demo's options, as a design file would hold them."""
    return {
        "bank": demo_bank(),
        "min_items": 10,
        "max_items": 15,
        "se": 0.35,
        "scale": (100, 15),
        "bands": {"Starting out": -1000, "Steady": 85, "Strong": 115},
        "serve": {
            "title": "Mental arithmetic",
            "instructions": "Each question is chosen from your answers so far, so expect to find "
            "some hard. Work without a calculator.\n\nThis is a demonstration. The questions' "
            "parameters are provisional: they are made up, not fitted to people's answers.",
            "show_score": True,
        },
    }
