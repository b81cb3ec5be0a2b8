"""A program that follows the manual of 0.1.0 keeps working."""

import pytest
from outcomes import RELEASE
from test_docs import BLOCK, PAGES, commands, examples, run_examples

from owencat.cli import main as cli

RELEASED_PAGES = sorted((RELEASE / "manual").glob("*.md"))
# The tests of today's manual already run the pages whose examples have not changed.
TODAYS_EXAMPLES = [examples(page) for page in PAGES]
CHANGED_PAGES = [page for page in RELEASED_PAGES if examples(page) not in [[], *TODAYS_EXAMPLES]]


@pytest.mark.parametrize("page", CHANGED_PAGES, ids=lambda page: page.name)
def test_released_examples_run(page, tmp_path, monkeypatch, request):
    run_examples(page, tmp_path, monkeypatch, request)


def test_released_commands_that_need_a_live_server_are_still_understood():
    blocks = [block for page in RELEASED_PAGES for block in BLOCK.findall(page.read_text("utf-8"))]
    lines = [words for kind, _, text in blocks if kind == "bash" for words in commands(text)]
    assert {"serve", "take", "export"} <= {words[0] for words in lines}
    for words in lines:
        assert cli._parser(words[0]).parse_args(words).run
