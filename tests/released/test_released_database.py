"""The server's database, as 0.1.0 left it, opens whole."""

import outcomes
import pytest
from outcomes import SERVED, assert_same, recorded


@pytest.mark.parametrize("test", SERVED)
def test_exports_are_the_same(serve, test):
    assert_same(outcomes.of_exports(serve(), test), recorded("exports")[test])


def test_attempts_go_on_to_the_same_results(serve):
    client = serve()
    for attempt_id, expected in recorded("served").items():
        assert_same(outcomes.of_served_attempt(client, attempt_id), expected)


def test_unchanged_files_keep_their_versions(serve):
    assert serve("default", stall=False).served["default"] == 1
    # The default design has gained a stopping rule, so its new attempts take a new version.
    assert serve(*SERVED).served == {"quiz": 2, "default": 2, "blueprint": 1}
    assert serve("quiz", max_items=4, scoring="owen").served == {"quiz": 1}
    assert serve("quiz", title="Another title").served == {"quiz": 3}


def test_a_code_from_the_roster_still_starts_an_attempt(serve):
    client = serve("quiz")
    state = client.post("/api/tests/quiz/attempts", json={"code": "CODEFOR005"}).json()
    assert (state["name"], state["most_items"]) == ("Person Five", 5)
    expected = [*recorded("exports")["quiz"]["priors"], {"id": "005", "mean": 0.0, "sd": 1.0}]
    assert_same(outcomes.of_exports(client, "quiz")["priors"], expected)
