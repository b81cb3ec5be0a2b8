"""The item models. Each is one module that fills in an `interface.ItemModel`.

The kernels below take a model's code first, and then the arguments that the interface describes.
"""

from owencat._jit.compiler import inline, switch
from owencat.models import dichotomous, graded, nominal, partial_credit
from owencat.models.records import Curves

MODELS = (dichotomous.MODEL, graded.MODEL, partial_credit.MODEL, nominal.MODEL)
"""A model's code is its place here. Fingerprints hold the codes, so add models at the end."""

NAMES = tuple(model.name for model in MODELS)
DICHOTOMOUS = MODELS.index(dichotomous.MODEL)
NOMINAL = MODELS.index(nominal.MODEL)
POLYTOMOUS_NAMES = tuple(name for name in NAMES if name != dichotomous.MODEL.name)

log_probability = switch([model.log_probability for model in MODELS])
derivatives = switch([model.derivatives for model in MODELS])
log_slope = switch([model.log_slope for model in MODELS])
information = switch([model.information for model in MODELS])
respond = switch([model.respond for model in MODELS])
_update = switch([model.update for model in MODELS])
gain = switch([model.gain for model in MODELS])
gain_bound = switch([model.gain_bound for model in MODELS])
fisher = switch([model.fisher for model in MODELS])
fisher_bound = switch([model.fisher_bound for model in MODELS])
gain_in_block = switch([model.gain_in_block for model in MODELS])
fisher_in_block = switch([model.fisher_in_block for model in MODELS])


@inline
def updated(curves: Curves, item: int, answer: int, m: float, v: float) -> tuple[float, float]:
    """The mean and variance of ability after this answer to the item at this place."""
    curve = curves.items[item]
    if curve.slope == 0:
        return m, v
    return _update(curve.model, curves, curve, answer, m, v)
