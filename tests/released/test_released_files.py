"""The files that 0.1.0 stored still open, and a seed still gives the results that it gave then."""

import outcomes
import pytest
from outcomes import RELEASE, assert_same, recorded

import owencat as oc

BANKS, DESIGNS = recorded("banks"), recorded("designs")
ATTEMPTS, SIMULATIONS = recorded("attempts"), recorded("simulations")
UPGRADE = {"stall": False}  # The changelog's step for keeping the tests of 0.1.0's default design.


@pytest.mark.parametrize("name", BANKS)
def test_a_bank_has_the_same_items_and_curves(name):
    assert_same(outcomes.of_bank(RELEASE / "banks" / name), BANKS[name])


@pytest.mark.parametrize("name", DESIGNS)
def test_a_design_file_gives_the_same_tests(name):
    bank = RELEASE / "designs" / "exported.csv" if name == "exported" else None
    test = oc.AdaptiveTest.from_file(RELEASE / "designs" / f"{name}.toml", bank, **UPGRADE)
    assert_same(outcomes.of_simulation(test), DESIGNS[name])


@pytest.mark.parametrize("name", ATTEMPTS)
def test_a_saved_attempt_goes_on_to_the_same_result(name):
    case = ATTEMPTS[name]
    test = oc.AdaptiveTest.from_file(RELEASE / "designs" / f"{case['design']}.toml")
    assert_same(outcomes.of_saved_attempt(test, case["saved"]), case["gave"])


@pytest.mark.parametrize("name", SIMULATIONS)
def test_a_seed_gives_the_same_items_and_scores(name):
    case = SIMULATIONS[name]
    test = oc.AdaptiveTest(RELEASE / "banks" / f"{case['bank']}.csv", **case["design"], **UPGRADE)
    assert_same(outcomes.of_simulation(test), case["gave"])
