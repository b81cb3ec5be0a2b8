"""Banks of several abilities, in files. All the parameters are made up."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import owencat as oc
from owencat import InputError
from owencat.cat.curves import probabilities
from owencat.cat.merging import merged, rescaled, with_attributes
from owencat.io.design import read_design

AREAS = "id,a,b,metric,area\nq1,1,0,1,alg\nq2,1.2,1,1,geo\nq3,.8,-1,1,Number sense\nq4,1,.5,1,ALG"
MATRIX = np.array([[1, 0.5, 0.3], [0.5, 1, -0.2], [0.3, -0.2, 1]])
POPULATIONS = [[0.1, 1.0], [-0.5, 1.3], [2.0, 0.7]]


@pytest.fixture
def file(tmp_path):
    def save(text, name="bank.csv"):
        (tmp_path / name).write_text(text + "\n")
        return tmp_path / name

    return save


@pytest.fixture
def battery(file):
    bank = oc.read_bank(file(AREAS), dimensions="area", correlations=MATRIX)
    return bank.replace(population=POPULATIONS)


@pytest.mark.parametrize(
    "text",
    [
        '"","alg","geo","Number sense"\n"alg",1,.5,.3\n"geo",.5,1,-.2\n"Number sense",.3,-.2,1',
        '"alg" "geo" "Number.sense"\n"alg" 1 .5 .3\n"geo" .5 1 -.2\n"Number.sense" .3 -.2 1',
        "alg,geo,Number.sense\n1,.5,.3\n.5,1,-.2\n.3,-.2,1",
        "1,.5,.3\n.5,1,-.2\n.3,-.2,1",
        "1\n.5,1\n.3,-.2,1",
        "alg,1,.5,.3\ngeo,.5,1,-.2\nnumber sense,.3,-.2,1",
        ",V1,V2,V3\n1,1,.5,.3\n2,.5,1,-.2\n3,.3,-.2,1",
        ",0,1,2\n0,1,.5,.3\n1,.5,1,-.2\n2,.3,-.2,1",
        "scale,GEO,number sense,Alg\nAlg,.5,.3,1\nGEO,1,-.2,.5\nnumber sense,-.2,1,.3",
        ";alg;geo;number sense\nalg;1;0,5;0,3\ngeo;;1;-0,2\nnumber sense;;;1",
        ",alg,geo,number sense\nalg,,,\ngeo,.5**,,\nnumber sense,.3*,-.2,",
        "Table 2\n\n,alg,geo\ngeo,.5,—\nnumber sense,.3,-.2\nNote: made up",
        ",X,alg,geo,Number.sense\n1,alg,1,.5,.3\n2,geo,.5,1,-.2\n3,Number sense,.3,-.2,1",
        ",alg,x,geo,number sense\nalg,1,0,.5,.3\nx,,1,0,0\ngeo,,,1,-.2\nnumber sense,,,,1",
    ],
)
def test_a_table_of_correlations_as_people_save_it(file, text):
    bank = oc.read_bank(file(AREAS), dimensions="area", correlations=file(text, "r.csv"))
    assert bank.dimensions == ("alg", "geo", "Number sense")
    assert bank.correlations.tolist() == MATRIX.tolist()


def test_correlations_in_memory_and_in_excel(battery, tmp_path):
    names = list(battery.dimensions)
    frame = pd.DataFrame(MATRIX, names, names).iloc[::-1, [1, 0, 2]]
    pl.DataFrame(MATRIX, names).write_excel(tmp_path / "r.xlsx")
    pairs = {"GEO": {"alg": 0.5, "number sense": -0.2}, "alg": {"Number sense": 0.3}}
    forms = [MATRIX.tolist(), [[1], [0.5, 1], [0.3, -0.2, 1]], frame, frame.to_dict(), pairs]
    forms += [pd.DataFrame(MATRIX), pl.DataFrame(MATRIX), tmp_path / "r.xlsx"]
    for form in forms:
        bank = oc.read_bank(battery.replace(correlations=0), correlations=form)
        assert bank.correlations.tolist() == MATRIX.tolist()
    for form in (0.25, "0.25", "0,25", np.float32(0.25), np.array(0.25)):
        assert oc.read_bank(battery, correlations=form).correlations[1, 2] == 0.25


def test_abilities_whose_names_are_numbers():
    bank = oc.Bank(1, [0, 1], metric=1, attributes={"part": [1, 2]}, dimensions="part")
    for form in ({1: {2: 0.4}}, pd.DataFrame([[1, 0.4], [0.4, 1]], ["2", "1"], ["2", "1"])):
        assert oc.read_bank(bank, correlations=form).correlations[0, 1] == 0.4


@pytest.mark.parametrize(
    ("correlations", "message"),
    [
        ([[1, 0.5], [0.5, 1]], "one number or 3 × 3"),
        ([[1, 0.9, 0.9], [0.9, 1, -0.9], [0.9, -0.9, 1]], "not positive definite"),
        ([[1, 0.5, 0], [0.4, 1, 0], [0, 0, 1]], "given as both"),
        (MATRIX * 1.5, "covariances"),
        ({"alg": {"goe": 0.5, "number sense": 0}}, "ability geo .did you mean 'goe'"),
        ({"alg": {"geo": 0.5, "number sense": 0}}, "given for geo with Number sense"),
        (1.5, "from -1 to 1"),
        (True, "true or false"),
        ([], "no correlations"),
    ],
)
def test_bad_correlations_are_refused(battery, correlations, message):
    with pytest.raises(InputError, match=message):
        oc.read_bank(battery, correlations=correlations)


def test_the_options_beside_what_a_bank_states(battery, file, tmp_path, caplog):
    battery = with_attributes(battery, {"half": np.array(list("xxyy"))}, battery.positions)
    oc.write_bank(battery, path := tmp_path / "battery.csv")
    for source in (battery, path):
        caplog.clear()
        assert oc.read_bank(source, dimensions="AREA").fingerprint == battery.fingerprint
        assert not caplog.text
        other = oc.read_bank(source, dimensions="half")
        assert (other.dimensions, other.population) == (("x", "y"), None)
        assert other.correlations[0, 1] == 0
        assert caplog.text.count("taken as 0") == 1
        for given in ({}, {"correlations": MATRIX}):
            two = oc.read_bank(source, where={"area": "geo|number sense"}, **given)
            assert two.correlations[0, 1] == -0.2
            assert list(two.attributes) == ["area", "half"]
            one = oc.read_bank(source, where={"area": "geo"}, **given)
            assert (one.dimensions, one.population) == ((), (-0.5, 1.3))
    more = file("id,skill\nq1,s\nq2,t\nq3,t\nq4,u", "more.csv")
    joined = oc.read_bank(file(AREAS), attributes=more, dimensions="skill", where="skill=t|u")
    assert joined.dimensions == ("t", "u")
    with pytest.raises(InputError, match="this bank measures one"):
        oc.read_bank(file(AREAS), correlations=0.5)
    with pytest.raises(InputError, match="did you mean 'area'"):
        oc.read_bank(file(AREAS), dimensions="arae")


def test_a_design_finds_its_correlations_beside_it(file):
    matrix = file("1,.5\n.5,1", "r.csv")
    assert read_design(file('correlations = "r.csv"', "d.toml")) == {"correlations": str(matrix)}


@pytest.mark.parametrize("value", ["2", "a", "algebra", "dimensions", "x|y"])
def test_a_bank_with_such_columns_still_measures_one_ability(file, value):
    rows = "".join(f"\nq{n},1,{n},1,d{n},{value},0.{n},0.4" for n in range(3))
    bank = oc.read_bank(file("id,a,b,metric,dimension,dimensions,correlation,correlations" + rows))
    assert bank.dimensions == ()
    assert list(bank.attributes) == ["dimension", "dimensions", "correlation", "correlations"]


def awkward_banks():
    names = ["A+", "A-", "se", "c", 'x|"y", z', "1", "slope"]
    extra = ["a_se", "a_c_se", "b1_se", "dimensions", "correlations", "correlation_c", "a_A+"]
    random = np.random.default_rng(1)
    for model, structure in (("3pl", "battery"), ("graded", "bifactor"), ("gpcm", "cross-loading")):
        bank = oc.generate_bank(21, model=model, dimensions=7, structure=structure)
        yield bank
        attributes = {name: ["0.25"] * 21 for name in extra}
        stated = {
            "population": random.uniform(0.5, 2, (7, 2)),
            "correlations": np.corrcoef(random.normal(size=(7, 30))),
        }
        if structure != "battery":
            yield bank.replace(dimensions=names, attributes=attributes, **stated)
            continue
        for column in ("area", "dimensions", "model", "2"):
            own = attributes | {column: names * 3}
            yield bank.replace(dimensions=column, attributes=own, **stated)
    yield oc.generate_bank(60, dimensions=30, correlations=0.3)
    yield oc.Bank([[1.0], [2.0]], [0, 1], metric=1, dimensions=["only"], population=(1, 2))
    yield oc.Bank(1, [0, 1], metric="normal", attributes={"s": "tt"}, dimensions="s")
    yield oc.Bank([[1, -2], [0, 0], [1, 0]], [0, 0, 1], metric=1)
    yield oc.Bank([0, 1, 2], [0, 0, 1], metric=1, attributes={"s": ["", "t", "u"]}, dimensions="s")
    yield oc.Bank(1, [0, 1], metric=1, attributes={"s": "tu", "dimensions": "ss"})


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet", "json"])
def test_our_layout_gives_back_the_same_bank(tmp_path, suffix):
    for bank in awkward_banks():
        oc.write_bank(bank, path := tmp_path / f"bank.{suffix}")
        again = oc.read_bank(path)
        assert (again.dimensions, again.fingerprint) == (bank.dimensions, bank.fingerprint)
        if bank.abilities:
            np.testing.assert_equal(
                vars(again.abilities)["populations"], bank.abilities.populations
            )
            assert again.abilities.attribute == bank.abilities.attribute
        np.testing.assert_equal(again.attributes, bank.attributes)


def test_rows_may_be_sorted_and_deleted_and_saved_by_r(battery, tmp_path):
    oc.write_bank(battery, path := tmp_path / "battery.csv")
    frame = pl.read_csv(path).rename(lambda name: name.replace(" ", "."))
    bank = oc.read_bank(frame.reverse().filter(pl.col("area") != "geo"))
    assert bank.correlations[0, 1] == 0.3
    assert bank.abilities.populations.tolist() == [POPULATIONS[0], POPULATIONS[2]]
    assert list(bank.attributes) == ["area"]
    with pytest.raises(InputError, match="no such column"):
        oc.read_bank(frame.drop("area"))
    with pytest.raises(InputError, match="its rows differ"):
        oc.read_bank(frame.with_columns(dimensions=pl.Series(["area", "area", "area", "geo"])))
    with pytest.raises(InputError, match="all rows of alg must agree"):
        oc.read_bank(frame.with_columns(correlation_geo=pl.Series([0.5, 1, -0.2, 0.4])))
    with pytest.raises(InputError, match="for alg they must hold one mean"):
        oc.read_bank(frame.with_columns(population_mean=pl.Series([0.5, 1, -0.2, 0.4])))


def chances(bank, theta):
    """Each item's category chances at one vector of abilities."""
    along = bank.slopes @ theta / bank.a
    return [probabilities(bank, eta)[0, n, : bank.categories[n]] for n, eta in enumerate(along)]


MIRT = """"","a1","a2","a3","d","g","u","d1","d2","ak0","ak1","ak2","d0"
"i1",1.2,0.5,0,-0.4,0.2,1,NA,NA,NA,NA,NA,NA
"i2",0.7,-1.1,0,NA,NA,NA,1,-0.5,NA,NA,NA,NA
"i3",NA,0.9,0,NA,NA,NA,0.6,0.2,0,1,2,0"""
FLEXMIRT = """1\ti1\t1\t2\t1\t2\t-1.3862943611\t-0.4\t1.2\t0.5
1\ti2\t1\t2\t2\t3\t1\t-0.5\t0.7\t-1.1
1\ti3\t1\t2\t3\t3\t0\t1\t0\t0\t0.9\t0\t0.1\t0.5
0\tGroup1\t1\t2\t0\t0.5\t0\t1\t0.6\t4"""


@pytest.mark.parametrize("text", [MIRT, FLEXMIRT])
def test_several_slopes_give_the_curves_of_their_formulas(file, tmp_path, text):
    bank = oc.read_bank(file(text), dimensions="alg,geo")
    assert bank.dimensions == ("alg", "geo")
    theta = np.array([0.3, -0.8])
    right = 0.2 + 0.8 / (1 + np.exp(-(theta @ [1.2, 0.5] - 0.4)))
    above = 1 / (1 + np.exp(-(theta @ [0.7, -1.1] + np.array([1, -0.5]))))
    credit = np.exp(np.arange(3) * 0.9 * theta[1] + [0, 0.6, 0.2])
    expected = np.hstack([1 - right, right, -np.diff([1, *above, 0]), credit / credit.sum()])
    oc.write_bank(bank, tmp_path / "again.csv", "mirt")
    for read in (bank, oc.read_bank(tmp_path / "again.csv")):
        assert read.dimensions == ("alg", "geo")
        assert np.hstack(chances(read, theta)) == pytest.approx(expected)
        if text is FLEXMIRT:
            assert read.abilities.populations.tolist() == [[0.5, 1], [0, 2]]
            assert read.correlations[0, 1] == 0.3


def test_the_names_of_mirts_abilities(file):
    numbered = {"F2": {"F1": 0.4}}
    for names in (None, ["x", "y"], "x, y, z"):
        bank = oc.read_bank(file(MIRT), dimensions=names, correlations=numbered)
        assert bank.correlations[0, 1] == 0.4
    with pytest.raises(InputError, match="with --dimensions"):
        oc.read_bank(file(MIRT), correlations={"x": {"y": 0.4}})
    with pytest.raises(InputError, match="must list 2 names"):
        oc.read_bank(file(MIRT), dimensions="x")
    header = ",items.a1,items.a2,items.d,items.g,items.u,means,cov.alg,cov.geo"
    rows = ["i1,1,0,0,0,1,0,1,.6", "i2,1,0,0,0,1,.5,.6,4", "i3,0,1,0,0,1,0,1,.6"]
    bank = oc.read_bank(file("\n".join([header, *rows])))
    assert (bank.dimensions, bank.correlations[0, 1]) == (("alg", "geo"), 0.3)
    assert bank.abilities.populations.tolist() == [[0, 1], [0.5, 2]]
    with pytest.raises(InputError, match="not in the order"):
        oc.read_bank(file("\n".join([header, *rows[1:], rows[0]])))
    assert oc.read_bank(file("a1,a2,d,g,u\n1,0,0,0,1")).dimensions == ()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,a,a2,b,metric\nq,1,.5,0,1", "two dimensions"),
        ("a1,a2,d1,d2,g,u\n1,1,.5,0,0,1", "partially compensatory"),
        ("a1,a2,b,g,u,d\n1,0,.5,0,1,\n1,1,,-999,999,.3", "without it"),
        ("a_x,a_y,b,metric\n1.2,.6,0,1", r"says x\|y"),
        ("id,a_x,a_y,b,metric,a_z,dimensions\nq,1,1,0,1,.5,x|y", r"says x\|y\|z"),
        ("a1,a2,d,g,u\n1,1,0,0,1\n,,1,0,1", "line 3: the item has no slopes"),
        ("a_x,b,metric,dimensions\n1,0,1,x|y", "add a_y"),
        ("id,a,b,metric,s,dimensions\nq,1,0,1,x,s\nq,1,0,1,y,s", "one s each"),
        ("slope,d1,d2,metric\n1,1,0,1", "an intercept or a difficulty"),
    ],
)
def test_what_is_unclear_is_refused(file, text, message):
    with pytest.raises(InputError, match=message):
        oc.read_bank(file(text))


def test_a_battery_for_other_programs(battery, tmp_path):
    oc.write_bank(battery, path := tmp_path / "mirt.csv", "mirt")
    assert oc.read_bank(path).fingerprint == battery.fingerprint
    assert oc.read_bank(path, dimensions="area").abilities.populations.tolist() == POPULATIONS
    with pytest.raises(InputError, match="measures one ability"):
        oc.write_bank(battery, path, "catR")


def test_falling_intercepts_and_reverse_worded_ratings(file):
    rows = "".join(f"\nq{n},{'AB'[n % 2]},{-2 if n == 0 else 2},1,-1" for n in range(6))
    path = file("id,dimension,slope,d1,d2" + rows)
    bank = oc.read_bank(path, dimensions="dimension", metric=1)
    assert bank.thresholds[:2].tolist() == [[0.5, -0.5], [-0.5, 0.5]]
    assert oc.read_bank(bank, where="dimension=A").selectable.all()
    check = oc.check_bank(bank)
    assert not check.suspects
    assert check.by_ability["A"].information == pytest.approx(check.by_ability["B"].information)


def test_merging_and_rescaling_keep_the_abilities(battery):
    more = oc.Bank(1, [0], metric=1, ids=["new"], attributes={"area": ["GEO"]})
    whole = merged(battery, more)
    assert whole.slopes[-1].tolist() == [0, 1, 0]
    assert whole.correlations.tolist() == MATRIX.tolist()
    with pytest.raises(InputError, match="no ability is named 'art'"):
        merged(battery, more.replace(attributes={"area": ["art"]}))
    with pytest.raises(InputError, match="cannot join"):
        merged(more, battery)
    with pytest.raises(InputError, match="change the ability that q1"):
        with_attributes(battery, {"area": np.array(["geo"])}, {"q1": 0})
    bank = oc.generate_bank(6, dimensions=3, structure="cross-loading", model="graded")
    assert merged(bank.subset([0, 2, 4]), bank).subset([3]).a == bank.a[1]
    theta = np.array([0.3, -1.0, 0.8])
    moved = rescaled(bank.replace(population=POPULATIONS), 0.1, 10, 50)
    assert np.hstack(chances(moved, 10 * theta + 50)) == pytest.approx(
        np.hstack(chances(bank, theta))
    )
    assert moved.abilities.populations[1].tolist() == [45, 13]


@pytest.mark.parametrize("structure", ["battery", "cross-loading", "bifactor"])
def test_the_check_against_the_textbook_information_matrix(structure, tmp_path):
    bank = oc.generate_bank(30, model="2pl", metric=1, dimensions=3, structure=structure)
    assert bank.a == pytest.approx(oc.generate_bank(30, model="2pl").a)
    bank = bank.replace(population=POPULATIONS, correlations=MATRIX)
    means, sds = np.transpose(POPULATIONS)
    prior = (np.eye(3) if structure == "battery" else MATRIX) * np.outer(sds, sds)
    check = oc.check_bank(bank)
    for place, own in enumerate(check.summary()["by_ability"].values()):
        for point in own["profile"]:
            theta = means + prior[place] / prior[place, place] * (point["theta"] - means[place])
            p = 1 / (1 + np.exp(-(bank.slopes @ theta - bank.a * bank.b)))
            precision = np.linalg.inv(prior) + (bank.slopes.T * p * (1 - p)) @ bank.slopes
            assert point["se"] == pytest.approx(np.linalg.inv(precision)[place, place] ** 0.5, 1e-3)
    with pytest.raises(InputError, match="by_ability"):
        check.information_curve()
    oc.report(check, tmp_path / "check.html")
    assert "Where it measures F3" in (tmp_path / "check.html").read_text()
