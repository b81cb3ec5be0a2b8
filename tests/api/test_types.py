"""The public functions' types are complete, find users' mistakes, and allow what works."""

import builtins
import inspect
import os
import re
import runpy
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any, Unpack, get_args, get_origin, get_type_hints, is_typeddict

import polars as pl
import pytest
from test_docs import PAGES, ROOT, examples

import owencat as oc
from owencat.api import keywords
from owencat.io.bank_output import LAYOUTS
from owencat.reports.plots import Statistic
from owencat.studies.profile import STATISTICS

PROGRAMS = Path(__file__).parent / "programs"


def public_functions():
    for name in oc.__all__:
        thing = getattr(oc, name)
        if not inspect.isclass(thing):
            yield name, thing
            continue
        for member in vars(thing):
            if member in ("__init__", "__call__") or not member.startswith("_"):
                function = getattr(thing, member)
                if inspect.isfunction(function) or inspect.ismethod(function):
                    yield f"{name}.{member}", function


def resolved(annotation, function):
    if not isinstance(annotation, str):
        return annotation
    # A name that is in neither module is a class that is imported only for type checkers.
    names = vars(keywords) | vars(inspect.getmodule(function)) | vars(builtins)
    return eval(annotation, {}, defaultdict(lambda: object, names, pl=pl))


def has_any(kind):
    if is_typeddict(kind):
        return any(map(has_any, get_type_hints(kind).values()))
    if getattr(get_origin(kind), "__module__", "").startswith("numpy"):
        return False  # NumPy's own types have Any for the shape and the precision.
    if hasattr(kind, "__forward_arg__"):
        return has_any(getattr(keywords, kind.__forward_arg__, None))
    parts = kind if isinstance(kind, list) else get_args(kind)
    return kind in (Any, inspect.Parameter.empty) or any(map(has_any, parts))


def test_no_public_parameter_takes_any():
    fields = oc.Design.model_fields
    untyped = {f"Design.__init__({name})" for name in fields if has_any(fields[name].annotation)}
    for name, function in public_functions():
        for parameter in inspect.signature(function).parameters.values():
            kind = resolved(parameter.annotation, function)
            unnamed = parameter.kind is parameter.VAR_KEYWORD and get_origin(kind) is not Unpack
            if parameter.name != "self" and (unnamed or has_any(kind)):
                untyped.add(f"{name}({parameter.name})")
    assert untyped == set()


def test_choices_that_are_not_options_match_their_tables():
    assert set(get_args(Statistic)) == set(STATISTICS)
    assert set(get_args(get_type_hints(oc.write_bank)["layout"])) == set(LAYOUTS)


def is_about_owencat(error):
    """The manual's examples are not annotated, so mypy also objects to their own variables."""
    names = {name.removesuffix(".__init__").split(".")[-1] for name, _ in public_functions()}
    called = re.findall(r'(?:to|for|of) "(\w+)"', error)
    return error.endswith(("[attr-defined]", "[dict-item]", "[list-item]")) or names & set(called)


def test_mypy_finds_each_mistake_and_passes_right_calls_and_the_manual(tmp_path, request):
    for page in PAGES:
        blocks = [text for kind, name, text in examples(page) if kind == "python" and not name]
        (tmp_path / f"manual_{page.stem.replace('-', '_')}.py").write_text(
            "\n".join(blocks), encoding="utf-8"
        )
    # This page shows that a wrong call would not be lost among the errors that are let pass.
    (tmp_path / "manual_wrong.py").write_text("import owencat\nowencat.read_bank(5)\n")
    checked = subprocess.run(
        [
            *(sys.executable, "-m", "mypy", "--config-file=", "--strict", "--no-error-summary"),
            *("--follow-imports=silent", "--cache-dir", request.config.cache.mkdir("mypy")),
            *PROGRAMS.glob("*.py"),
            *(page.name for page in tmp_path.glob("*.py")),
        ],
        cwd=tmp_path,
        env=os.environ | {"MYPYPATH": str(ROOT / "src"), "PYTHONPATH": ""},
        capture_output=True,
        encoding="utf-8",
    )
    assert not checked.stderr
    errors = [line for line in checked.stdout.splitlines() if ": error: " in line]
    errors = [line for line in errors if not line.startswith("manual_") or is_about_owencat(line)]
    assert [line.partition(" error: ")[0] for line in errors] == ["manual_wrong.py:2:"], errors


def test_the_calls_that_mypy_passes_also_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = runpy.run_path(str(PROGRAMS / "right_calls.py"))
    assert len(names["study"]) == 20


@pytest.fixture
def tools(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tools")


@pytest.mark.usefixtures("tools")
def test_the_generated_files_are_up_to_date():
    from generate_api import generated_files

    for path, text in generated_files().items():
        assert path.read_text(encoding="utf-8") == text, f"{path.name} is stale; run `make api`"


@pytest.mark.usefixtures("tools")
def test_a_new_option_cannot_be_left_without_a_type():
    from api_keywords import keyword_type
    from pydantic.fields import FieldInfo

    with pytest.raises(TypeError, match="add the option to TAKES"):
        keyword_type("new_table", FieldInfo.from_annotation(Any))


def test_only_type_checkers_import_the_keywords():
    program = "import sys; from owencat import *; sys.exit('owencat.api.keywords' in sys.modules)"
    environment = os.environ | {"PYTHONPATH": str(ROOT / "src")}
    assert subprocess.run([sys.executable, "-c", program], env=environment).returncode == 0
