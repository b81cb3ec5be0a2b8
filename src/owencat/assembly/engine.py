"""The engine for a design, which uses shadow tests if the design needs them."""

from owencat.cat.bank import Bank
from owencat.cat.chooser import Chooser
from owencat.cat.constraints import Constraints
from owencat.cat.design import Design
from owencat.cat.engine import Engine


class ShadowEngine(Engine):
    """A solver picks each item from a whole test that keeps every constraint."""

    shadowed = True

    def _split_constraints(self, constraints: Constraints) -> tuple[Chooser, Constraints]:
        from owencat.assembly.shadow import ShadowChooser  # The solver is slow to import.

        strata = self.strata(self.design.strata, self.roles.columns["level"], constraints)
        chooser = ShadowChooser(self.bank, self.design, constraints, strata)
        return chooser, chooser.left_to_kernels


def build_engine(bank: Bank, design: Design) -> Engine:
    """What it takes to give this test."""
    constraints = Constraints.of(bank, design)
    needs_solver = design.shadowed or constraints.enemies_could_starve()
    return (ShadowEngine if needs_solver else Engine)(bank, design, constraints)
