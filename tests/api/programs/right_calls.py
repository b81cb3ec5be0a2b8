"""Every kind of argument that the manual describes. This program is both checked and run."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, assert_type

import numpy as np
import polars as pl

import owencat as oc
from owencat.api.keywords import AdaptiveTestKeywords
from owencat.calibration.linking import Link
from owencat.calibration.result import Calibration
from owencat.studies.agreement import Agreement
from owencat.studies.bank_check import BankCheck
from owencat.studies.compare import Comparison
from owencat.studies.reproduce import Reproduction

bank = assert_type(oc.generate_bank(20, model="2pl", slopes=[0.8, 1.5], groups=2), oc.Bank)
oc.write_bank(bank, Path("bank.csv"))
oc.write_bank(bank, "mirt.csv", "mirt")
columns = {"a": [1.0, 1.2], "b": [0.0, 0.5]}
assert_type(oc.read_bank(Path("bank.csv"), where={"group": 1}), oc.Bank)
oc.read_bank(columns, metric=1)
oc.read_bank([{"a": 1.0, "b": 0.0}], metric="normal", attributes={"id": [1], "area": ["x"]})
oc.read_bank(np.ones((3, 2)), metric=np.float32(1.5))
oc.read_bank(pl.DataFrame(columns), metric=1.7, columns="a=a,b=b")
oc.read_bank(pl.LazyFrame(columns), metric=1.7)
assert_type(oc.check_bank(bank, np.float32(0.5), max_items=np.int64(10)), BankCheck)
oc.response_patterns(bank.subset([0, 1]), np.float32(0.5))


def easiest(situation: oc.Situation) -> np.intp:
    return np.where(situation.eligible, situation.bank.b, np.inf).argmin()


shares = {"1": 0.5, "2": 0.5}
kept: AdaptiveTestKeywords = {"max_items": 5, "select": "fisher"}
test = oc.AdaptiveTest("bank.csv", **kept)
oc.AdaptiveTest(bank, select=easiest)
oc.AdaptiveTest(bank, select=lambda situation: situation.bank.ids[0])
oc.AdaptiveTest(bank, prior="0,1", scale=[100, 15], cuts=0.5, bands={"low": 0, "high": 100})
oc.AdaptiveTest(bank, prior=np.array([0, 1]), cuts=(-1, np.float32(1)), max_items=np.int64(5))
oc.AdaptiveTest(bank, first_item=3, exclude=[1, "2"], pretest="4,5", enemies=[[6, 7], ("8", "9")])
oc.AdaptiveTest(bank, select="fixed", form=range(1, 6))
oc.AdaptiveTest(bank, max_items=6, content={"group": shares})
oc.AdaptiveTest(bank, max_items=6, content={"group": {1: (2, None), 2: {"min": 1, "max": 4}}})
oc.AdaptiveTest(bank, max_items=6, content={"group": {"1": "2..4", "2": [2, 4]}})
oc.AdaptiveTest(bank, max_items=6, content="group:1=0.5,2=0.5")
oc.AdaptiveTest(bank, blueprint=[{"TYPE": "Number", "WHAT": "Item", "LB": 5, "UB": 5}])
Path("test.toml").write_text("max_items = 5")
assert_type(oc.AdaptiveTest.from_file(Path("test.toml"), bank, se=0.4), oc.AdaptiveTest)

attempt = assert_type(test.start([0, 1], np.int64(1), seen=["1", 2]), oc.Attempt)
item = assert_type(attempt.next_item(), oc.Item | None)
test.start("0,1", earlier=np.float32(0.5), seen=item)
assert_type(test.resume(json.loads(attempt.to_json())).result, oc.Result)

abilities = np.linspace(-2, 2, 200)
profile = oc.Profile()
study = assert_type(test.simulate(np.int64(20), 1, population="normal:0,1"), oc.Study)
test.simulate(population=abilities, truth=Path("bank.csv"), watchers=[profile], keep=False)
test.simulate(population=[-1, 0, 1], truth=bank, seen={"id": [1], "item": ["3"]})
test.simulate(priors=assert_type(study.frame(), pl.DataFrame))
with ThreadPoolExecutor(1) as pool:
    test.simulate(priors=[(0, 1), (0.5, 1)], executor=pool)
by_length = {length: oc.AdaptiveTest(bank, max_items=length) for length in (3, 5)}
assert_type(oc.compare(by_length, 20, fixed_form=False), Comparison)

scores = oc.draw_responses(bank, abilities, seed=1)
responses = assert_type(oc.read_responses(scores, bank, missing=[9, -99]), oc.Responses)
oc.read_responses({"q1": ["A", "B"], "q2": ["C", "C"]}, key={"q1": "A", "q2": "C"})
oc.read_responses([["A", "B"], ["C", "B"]], key=["A", "B"], header=False)
assert_type(test.replay(responses, fill=True), oc.Study)
assert_type(test.score({"1": 1, "2": None}, scoring="map"), oc.Study)
assert_type(oc.score(Path("bank.csv"), pl.Series([1, 0] * 10), prior=(0, 2)), oc.Study)

# These would compile much more of owencat than this test is worth, so they are only checked.
if TYPE_CHECKING:
    assert_type(oc.person_fit(bank, scores), pl.DataFrame)
    assert_type(oc.agreement(test, scores), Agreement)
    assert_type(oc.calibrate(scores, "2pl", group=abilities > 0, reference=1), Calibration)
    oc.calibrate(responses, anchor=bank, item_models={1: "3pl"}, guessing_prior="4,16")
    assert_type(oc.link("mirt.csv", bank, exclude=[1, 2], base_metric=1.7), Link)
    assert_type(oc.reproduce(only=["urry-1", "urry-2"]), Reproduction)
    oc.plot_by_ability(profile, "bias").savefig("bias.png")
