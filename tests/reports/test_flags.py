import numpy as np
import pytest

import owencat as oc


@pytest.mark.parametrize("design", [{"cuts": [0.0]}, {"cuts": [0.0], "decide": "sprt"}, {}])
def test_a_flag_is_of_the_persons_own_answers(design):
    study = oc.AdaptiveTest("urry-b", max_items=4, **design).simulate(500, seed=1, trace=True)
    steps = study.trace()
    right = np.bincount(steps["id"].cast(int) - 1, steps["response"]) / study.items
    expected = [{0: "all_lowest", 1: "all_highest"}.get(share) for share in right]
    assert study.frame()["flag"].to_list() == expected
    assert {None, "all_highest"} <= set(expected)
