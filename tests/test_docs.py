"""Every page's examples, run from top to bottom in an empty folder beside ../shared."""

import re
import shlex
from pathlib import Path

import pytest

from owencat.cli import main as cli

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r'^```(\w+)(?: title="([^"]+)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)
# These wait for a person. Their own tests drive them.
INTERACTIVE = {"serve", "take"}


def commands(text):
    for line in text.replace("\\\n", " ").splitlines():
        if line.startswith("owencat "):
            yield shlex.split(line, comments=True)[1:]


def examples(page):
    blocks = BLOCK.findall(page.read_text(encoding="utf-8"))
    return [(kind, name, text) for kind, name, text in blocks if name or kind in ("python", "sh")]


def run_examples(page, tmp_path, monkeypatch, request):
    if any("../shared" in text for *_, text in examples(page)):
        (tmp_path / "shared").symlink_to(request.getfixturevalue("shared"))
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    names = {"__name__": "example"}
    for kind, name, text in examples(page):
        if name:
            Path(name).parent.mkdir(exist_ok=True)
            Path(name).write_text(text, encoding="utf-8")
        elif kind == "python":
            exec(compile(text, page.name, "exec"), names)
        else:
            for words in commands(text):
                if words[0] in INTERACTIVE:
                    assert cli._parser(words[0]).parse_args(words).run
                else:
                    assert cli.main(words) == 0, words


@pytest.mark.parametrize("page", [p for p in PAGES if examples(p)], ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch, request):
    run_examples(page, tmp_path, monkeypatch, request)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = BLOCK.sub("", page.read_text(encoding="utf-8"))
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        found = page.parent / target if target else page
        assert found.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", found.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []
