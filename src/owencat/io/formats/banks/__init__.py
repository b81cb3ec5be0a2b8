"""The layouts in which programs save item parameters."""

from owencat.io.formats.banks import (
    bilog,
    by_position,
    catr,
    flexmirt,
    ltm,
    mirt,
    naep,
    parscale,
    plain,
    promis,
    py_irt,
    tam,
    winsteps,
)
from owencat.io.formats.banks.interface import BankFormat

# They are tried in this order. Those that are not tables come first, since reading such a file as
# a table would fail.
FORMATS: tuple[BankFormat, ...] = (
    py_irt.FORMAT,
    parscale.FORMAT,
    bilog.FORMAT,
    winsteps.FORMAT,
    flexmirt.FORMAT,
    by_position.IRTQ,
    by_position.TESTDESIGN,
    tam.FORMAT,
    ltm.FORMAT,
    ltm.INTERCEPTS,
    catr.FORMAT,
    promis.FORMAT,
    naep.FORMAT,
    mirt.NOMINAL_FORMAT,
    mirt.FORMAT,
    plain.FORMAT,
)
