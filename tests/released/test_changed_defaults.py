"""A later release may change a default. That must not change a test that someone has stored."""

from dataclasses import MISSING, fields

import outcomes
import pytest
from outcomes import ADMIN, PLATFORM, RELEASE, SERVED, assert_same, recorded

import owencat as oc
from owencat.cat import design, stored_designs
from owencat.cat.design import Design, Quota
from owencat.cat.requirement import Requirement
from owencat.cat.stored_designs import settings_in_force
from owencat.content.question import Content, Question
from owencat.io.serving_options import Giving
from owencat.server import stored_tests

NEW_DEFAULTS = {
    Quota: {"min": 1},
    Requirement: {"what": "stimulus"},
    Design: {"scoring": "wle", "randomesque": 3, "strata": 5, "confidence": 0.9, "min_items": 2},
    Giving: {"show_score": True, "language": "cy", "minutes": 45.0},
}


def rebuild():
    for model in NEW_DEFAULTS:
        model.model_rebuild(force=True)


@pytest.fixture
def change_defaults():
    """A function that changes these defaults, or all of them, until the test ends."""
    with pytest.MonkeyPatch.context() as patch:

        def change(*names):
            for name, value in {"DEFAULT_SE": 0.5, "DEFAULT_LENGTH": 8}.items():
                if name in names or not names:
                    patch.setattr(design, name, value)
            for model, defaults in NEW_DEFAULTS.items():
                for name in defaults.keys() & (names or defaults):
                    patch.setattr(model.model_fields[name], "default", defaults[name])
            rebuild()

        yield change
    rebuild()


def test_the_defaults_really_change(change_defaults):
    change_defaults()
    new = Design(content="area:algebra=1")
    assert (new.scoring, new.longest, new.target_se) == ("wle", 8, 0.5)
    assert (new.content["area"]["algebra"].min, Giving().language) == (1, "cy")


def test_every_option_has_an_original_default():
    assert stored_designs.ORIGINAL_DEFAULTS.keys() == Design.model_fields.keys() - design.FUNCTIONS
    assert stored_designs.ORIGINAL_QUOTA.keys() == Quota.model_fields.keys()
    assert {"id", "type", *stored_designs.ORIGINAL_REQUIREMENT} == Requirement.model_fields.keys()
    assert stored_tests.ORIGINAL_GIVING.keys() == Giving.model_fields.keys() - {"media"}
    tables = {Question: stored_tests.ORIGINAL_QUESTION, Content: stored_tests.ORIGINAL_CONTENT}
    for kind, table in tables.items():
        assert table.keys() == {f.name for f in fields(kind) if f.default is not MISSING}


def test_versions_that_the_first_release_stored_do_not_change(serve, change_defaults):
    change_defaults()
    client = serve()
    for test in SERVED:
        assert_same(outcomes.of_exports(client, test), recorded("exports")[test])
    for attempt_id, expected in recorded("served").items():
        assert_same(outcomes.of_served_attempt(client, attempt_id), expected)


@pytest.mark.parametrize("name", SERVED)
def test_a_version_that_is_stored_today_does_not_change(serve, change_defaults, name):
    client = serve(name, title="A new version")
    version = client.served[name]
    before = client.database.exam(name, version)
    saved = before.test.start(seed=1).to_json()
    gave = outcomes.of_saved_attempt(before.test, saved)
    change_defaults()
    after = serve().database.exam(name, version)
    assert after.giving == before.giving
    assert settings_in_force(after.test.design) == settings_in_force(before.test.design)
    assert outcomes.of_saved_attempt(after.test, saved) == gave


def test_a_file_that_relies_on_a_changed_default_gets_a_new_version(serve, change_defaults):
    change_defaults("DEFAULT_LENGTH")
    client = serve(*SERVED)
    assert client.served == {"quiz": 2, "default": 2, "blueprint": 1}
    assert client.post("/api/tests/default/attempts", headers=PLATFORM).json()["most_items"] == 8
    assert serve("default", max_items=30, se=0.3).served == {"default": 1}


@pytest.mark.parametrize("name", SERVED)
def test_an_exported_design_does_not_change(serve, change_defaults, tmp_path, name):
    client = serve(name)
    served = client.database.exam(name, client.served[name]).test
    reply = client.get(f"/api/admin/tests/{name}/export/design", headers=ADMIN)
    (tmp_path / "served.toml").write_text(reply.text, encoding="utf-8")
    change_defaults()
    test = oc.AdaptiveTest.from_file(tmp_path / "served.toml", served.bank)
    assert outcomes.of_simulation(test) == outcomes.of_simulation(served)


@pytest.mark.parametrize("default", ["DEFAULT_SE", "DEFAULT_LENGTH", "scoring", "randomesque"])
def test_a_saved_attempt_never_goes_on_under_a_changed_default(change_defaults, default):
    change_defaults(default)
    test = oc.AdaptiveTest.from_file(RELEASE / "designs" / "default.toml")
    with pytest.raises(oc.InputError, match="began under another design"):
        test.resume(recorded("attempts")["default, unfinished"]["saved"])


def test_a_saved_attempt_goes_on_when_the_earlier_default_is_given(change_defaults):
    change_defaults("scoring", "strata", "confidence", "DEFAULT_SE")
    test = oc.AdaptiveTest.from_file(RELEASE / "designs" / "content.toml", scoring="eap")
    case = recorded("attempts")["content, unfinished"]
    assert_same(outcomes.of_saved_attempt(test, case["saved"]), case["gave"])
