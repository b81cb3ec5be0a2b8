"""The kernels give the same results as plain Python, and under a numba that we have not tried."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import owencat as oc

JOBS = """
import json

import numpy as np
from banks import as_bank, awkward_items, take

import owencat as oc

attributes = {"area": np.arange(24) % 2, "passage": np.arange(24) // 2, "foe": np.arange(24) % 12}
bank = as_bank(awkward_items("mixed", 24, np.random.default_rng(1)), attributes=attributes)
ogives = as_bank(awkward_items("far", 24, np.random.default_rng(2)), "normal")
studies = [oc.AdaptiveTest("urry-b", max_items=3, scoring="owen").simulate(150, 1, trace=True)]
for items, design in [
    (bank, {"se": 0.5}),
    (bank, {"select": "urry-1971", "scoring": "map", "search": "blocks", "randomesque": 2}),
    (bank, {"select": "fisher", "scoring": "wle", "min_information": 0.5, "search": "full"}),
    (bank, {"select": "cut", "cuts": [0.2], "scoring": "ml", "content": "area:0=.7,1=.3"}),
    (bank, {"select": "stratified", "cuts": [0], "decide": "sprt", "max_exposure": 0.9}),
    (bank, {"select": "random", "passages": "passage", "enemies": "foe", "pretest": ["1"]}),
    (bank, {"select": lambda situation: situation.merit.argmax()}),
    (ogives, {"select": "fixed"}),
    (ogives, {"scoring": "ml"}),
]:
    studies.append(oc.AdaptiveTest(items, max_items=5, **design).simulate(3, 1, trace=True))
answers = oc.draw_responses(bank, np.linspace(-2, 2, 3), seed=1)
studies += [oc.AdaptiveTest(bank, max_items=4).replay(answers, trace=True), oc.score(bank, answers)]
attempt = oc.AdaptiveTest(bank, max_items=4).start(seed=1, earlier=1)
found = {
    "items": [take(attempt, lambda item: 1), *(s.trace()["item"].to_list() for s in studies[:-1])],
    "scores": [attempt.result.lower, *(x for s in studies for x in (*s.theta, *s.se))],
}
"""
FILE_AND_CALIBRATION = """
few = oc.draw_responses(oc.Bank(1.5, [-1, 0, 1], metric=1), np.linspace(-2, 2, 24), seed=1)
np.savetxt(folder + "/few.csv", few, "%d", ",", header="first,second,third", comments="")
fitted = oc.calibrate(folder + "/few.csv", "1pl").bank
found["calibrated"] = [*fitted.b, *fitted.attributes["b_se"].astype(float)]
"""
NEWER_NUMBA = "import numba; numba.__version__ = '9.0.0'\n"


def in_a_new_process(script, **variables):
    paths = os.pathsep.join([str(Path(oc.__file__).parents[1]), str(Path(__file__).parent)])
    environment = os.environ | {"PYTHONPATH": paths} | variables
    command = [sys.executable, "-c", script]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


def check_same_as_here(script, before="", **variables):
    done = in_a_new_process(f"{before}{script}\nprint(json.dumps(found))", **variables)
    assert done.returncode == 0, done.stderr
    names, there = {}, json.loads(done.stdout)
    exec(script, names)
    assert there.pop("items") == names["found"]["items"]
    for name, values in there.items():
        assert values == pytest.approx(names["found"][name], rel=1e-6, abs=1e-6)
    return done


def test_plain_python_gives_the_same_results(tmp_path):
    script = f"folder = {str(tmp_path)!r}{JOBS}{FILE_AND_CALIBRATION}"
    (said,) = check_same_as_here(script, NUMBA_DISABLE_JIT="1").stderr.splitlines()
    assert "few.csv: read as" in said


def test_a_newer_numba_compiles_without_the_internals():
    proof = "import sys, owencat._jit.compiler as c; assert c.COMPILED\n"
    proof += "assert 'owencat._jit.tuning' not in sys.modules\n"
    check_same_as_here(JOBS, NEWER_NUMBA + proof)


def test_a_numba_that_cannot_compile_our_types_leaves_plain_python():
    broken = NEWER_NUMBA + "import numba.extending; del numba.extending.lower_setattr_generic\n"
    script = """
import json, owencat as oc
study = oc.AdaptiveTest("urry-b").simulate(2, 1, trace=True)
found = {"items": study.trace()["item"].to_list(), "scores": study.theta.tolist()}
"""
    assert "runs as plain Python" in check_same_as_here(script, broken).stderr


@pytest.mark.parametrize("mode", ["NUMBA_BOUNDSCHECK", "NUMBA_DISABLE_JIT"])
def test_an_index_out_of_bounds_is_an_error(mode):
    script = """
import numpy as np, owencat as oc
from owencat.cat.curves import pack
from owencat.cat.tabulation import Crowd, draw_responses
crowd = Crowd(count=1, width=1, abilities=np.zeros(1), scores=np.zeros(2, dtype=np.int8))
draw_responses(pack(oc.Bank(1, [0, 0], metric=1)), crowd)
print("fits")
draw_responses(pack(oc.Bank(1, [0, 0, 0], metric=1)), crowd)
"""
    done = in_a_new_process(script, **{mode: "1"})
    assert (done.stdout, done.returncode) == ("fits\n", 1)
    assert "IndexError" in done.stderr


def test_a_code_without_a_member_is_an_error():
    test = oc.AdaptiveTest(oc.Bank(1, np.zeros(3), metric=1))
    test.engine.compiled.index.rule = 6
    with pytest.raises(ValueError, match="no such member"):
        test.start()
