"""Pilots and links, from files."""

import numpy as np
import pytest

import owencat as oc
from owencat.api.exam import read_exam
from owencat.cli.main import main
from owencat.studies.populations import draw_responses


@pytest.mark.parametrize("kind", ["rating", ""])
def test_a_ratings_unchosen_top_option_is_kept(saved, tmp_path, kind):
    truth = oc.Bank(1.5, [[-1, 0.5]] * 4, metric=1, model="graded")
    scores = draw_responses(truth, np.random.default_rng(1).normal(size=300), seed=1)
    options = ["no|some|much"] * 3 + ["no|some|much|all"]
    rows = [f"{n},Like {n}?,{kind},{text}" for n, text in enumerate(options, 1)]
    sheet = saved("\n".join(["id,stem,type,options", *rows]))
    result = oc.calibrate(scores, questions=sheet)
    assert result.bank.categories.tolist() == [3, 3, 3, 4]
    assert result.summary(True)["empty_categories"] == {"4": [3]}
    assert result.bank.thresholds[3, 2] > 4
    plain = oc.calibrate(scores).bank
    assert result.bank.thresholds[:, :2] == pytest.approx(plain.thresholds, abs=0.03)
    oc.write_bank(result.bank, tmp_path / "bank.csv")
    assert len(read_exam(str(tmp_path / "bank.csv")).questions["4"].options) == 4


def test_the_base_of_a_link_has_its_own_reading_options(saved, capsys):
    new = saved("id,a,b,metric\np,1.7,0,1\nq,3.4,1,1\nr,1.7,-1,1", "new.csv")
    base = saved("id,a,where\np,1,.5\nq,2,1.5\nr,1,-.5", "base.csv")
    link = oc.link(new, base, base_metric=1.7, base_columns={"b": "where"})
    assert (link.slope, link.intercept) == pytest.approx((1, 0.5), abs=1e-4)
    words = ["link", str(new), str(base), "--base-columns", "b=where"]
    assert main(words) == 2
    assert "Give --base-metric" in capsys.readouterr().err
    assert main([*words, "--base-metric", "1.7"]) == 0
