"""Whatever schemathesis makes of the API's own description, the reply is no server error."""

import pytest
import schemathesis
from hosting import ADMIN, KEY, PLATFORM, SECRET, Process, start, write_test
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error


@pytest.fixture
def server(db, tmp_path):
    path = write_test(tmp_path, "max_items = 20")
    with Process(tmp_path, path, "--db", db, secret=SECRET, key=KEY) as running:
        yield running


def test_no_request_is_a_server_error(server):
    client = server.client
    description = client.get("/openapi.json").json()
    schema, statuses = schemathesis.openapi.from_dict(description), set()

    @settings(max_examples=30, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
    @given(st.data())
    def probe(operation, mode, data):
        case = data.draw(operation.as_strategy(generation_mode=mode))
        # A made-up id would get no further than a 404.
        if data.draw(st.integers(0, 3)) < 3:
            state = start(client)
            real = {"test": "quiz", "id": state["id"]}
            case.path_parameters |= {k: v for k, v in real.items() if k in case.path_parameters}
            if isinstance(case.body, dict) and "item" in case.body:
                case.body["item"] = state["item"]["id"]
        headers = ADMIN if "admin" in operation.path else data.draw(st.sampled_from([{}, PLATFORM]))
        reply = case.call(base_url=server.url, headers=headers)
        statuses.add(reply.status_code)
        case.validate_response(reply, checks=[not_a_server_error])

    for found in schema.get_all_operations():
        operation = found.ok()
        probe(operation, GenerationMode.POSITIVE)
        # The others take any text, so no request to them can break the description.
        if operation.method == "post" or len(operation.query):
            probe(operation, GenerationMode.NEGATIVE)
    assert {200, 404, 422} <= statuses
