"""Make docs/api.md from the public docstrings and the options' help text.

Signatures are read from the source, so that they keep short names such as `ArrayLike`.
"""

import ast
import inspect
import re
from collections.abc import Iterator
from itertools import pairwise

from api_keywords import GROUPS, keyword_type, lineage, own_fields
from pydantic.fields import FieldInfo

import owencat
from owencat.calibration.linking import Link
from owencat.calibration.result import Calibration
from owencat.cat.prediction import Prediction
from owencat.cat.results import Step
from owencat.common import argument_types
from owencat.diagnostics.checks import Diagnostics
from owencat.studies.agreement import Agreement
from owencat.studies.bank_check import BankCheck
from owencat.studies.change import Changes
from owencat.studies.compare import Comparison
from owencat.studies.patterns import Patterns
from owencat.studies.profile import Levels
from owencat.studies.reproduce import Reproduction
from owencat.studies.separate_tests import JointSaving
from owencat.studies.short_forms import ShortForm
from owencat.studies.subscores import Prmse, Subscores
from owencat.studies.sum_tables import SumTable

# Users are given these, and have no need to import them.
RESULTS = (
    *(Agreement, BankCheck, Calibration, Comparison, Diagnostics),
    *(JointSaving, Levels, Link, Patterns, Prediction, Prmse, Reproduction, Step, Subscores),
    *(Changes, ShortForm, SumTable),
)
# The classes whose constructors users call. The others come from functions.
CONSTRUCTED = {"AdaptiveTest", "Bank", "Profile"}
# Members that other parts of owencat use, and that users have no need of.
INTERNAL = {
    *("Attempt.begin", "Attempt.from_json", "Attempt.outcome", "Attempt.scored_items"),
    *("Result.of", "Study.engine", "Study.kept", "Study.rows", "Study.tally"),
    *("Agreement.table", "Agreement.tables", "BankCheck.tables", "Comparison.tables"),
    *("BankCheck.reach", "BankCheck.reach_to_draw", "Calibration.fit", "Profile.table"),
    *("Profile.measures", "Subscores.tables"),
    *("Changes.tables", "ShortForm.tables", "SumTable.tables"),
    *("Diagnostics.by_group", "Diagnostics.curves", "Diagnostics.posteriors"),
}

INTRODUCTION = """\
# API reference

This page lists everything that `import owencat as oc` offers. For a guided start, read
[the interface](interface.md#python).

The functions are typed, so an editor completes their keywords, and mypy reports a misspelt keyword
or a value of the wrong kind. This example passes one [design option](#design-options), one
[scoring option](#scoring-options) and one [simulation option](#simulation-options):

```python
import owencat as oc

test = oc.AdaptiveTest("urry-b", max_items=20, scale=(100, 15))
study = test.simulate(1000, seed=1, population="uniform:-2,2")
print(study.score.mean())
```

Bad input raises [`InputError`](#class-inputerror). The [types of arguments](#types-of-arguments)
are explained at the end.
"""
ABOUT_PLOTS = "Each plot is drawn on the matplotlib axes `ax`, or else on a new figure."
ABOUT_RESULTS = "Functions and methods return these. They are not imported from `owencat`."
ABOUT_OPTIONS = """\
The same text describes an option here and in `--help`, so it shows values as the command line takes
them. In Python, `MEAN,SD` may be the text `"0,1"` or the pair `(0, 1)`, and `NAME=VALUE,…` may be
text or a dict. Choices are typed in lower case.

To keep options in a dict that mypy checks, annotate it with the `TypedDict` that the function's
signature names, from `owencat.api.keywords`."""
OTHER_TYPES = [
    ["`ModelName`", "One of the choices of `item_models` in the calibration options."],
    ["`BankArguments`", "The arguments of `Bank`."],
    ["`ArrayLike`", "Anything that NumPy makes an array of, including a single number."],
    ["`Floats`, `Integers`, `Flags`, `Texts`", "NumPy arrays of floats, integers, bools, objects."],
    [
        "`Watcher`",
        "A function that is given a study's results in parts, such as a `Profile`.",
    ],
]


def _link(title: str, text: str = "") -> str:
    anchor = re.sub(r"[^\w -]", "", title).lower().replace(" ", "-")
    return f"[{text or title}](#{anchor})"


def _table(header: list[str], rows: list[list[str]]) -> str:
    def line(cells: list[str]) -> str:
        return "| " + " | ".join(" ".join(c.split()).replace("|", r"\|") for c in cells) + " |"

    return "\n".join([line(header), "|---" * len(header) + "|", *map(line, rows)])


def _prose(docstring: str | None) -> str:
    """A docstring as Markdown, with its Args and Attributes sections as lists."""
    text = re.sub(r"\n {8}", " ", docstring or "")
    text = re.sub(r"^ {4}([\w, ]+): ", r"- `\1`: ", text, flags=re.MULTILINE)
    return re.sub(r"^(Args|Attributes):\n", "", text, flags=re.MULTILINE)


def _syntax(thing: object) -> ast.stmt:
    return ast.parse(inspect.getsource(thing)).body[0]


def _code(node: ast.AST) -> str:
    return ast.unparse(node).replace("'", '"')


def _signature(name: str, node: ast.FunctionDef) -> str:
    # Only a comma before a name or a star ends a parameter. The others are inside types.
    parameters = re.split(r", (?=[*/]|\w+: )", _code(node.args))
    parameters = [
        re.sub(r'Unpack\["(\w+)"\]', r"Unpack[\1]", parameter).replace("=", " = ", 1)
        for parameter in parameters
        if parameter not in ("self", "cls")
    ]
    returns = "" if node.name == "__init__" else " -> " + _code(node.returns).replace('"', "")
    text = f"{name}({', '.join(parameters)}){returns}"
    if len(text) > 88:
        text = f"{name}(\n" + "".join(f"    {p},\n" for p in parameters) + f"){returns}"
    # Not marked as python, since the tests run every such block of the manual.
    return f"```py\n{text}\n```"


def _options_taken(group: str) -> str:
    titles = [GROUPS[name].title for name in lineage(group) if GROUPS[name].title]
    return f"Keywords: {', '.join(_link(title, title.lower()) for title in titles)}."


def _callable(name: str, node: ast.FunctionDef, docstring: str | None) -> Iterator[str]:
    signature = _signature(name, node)
    yield signature
    yield _prose(docstring)
    if group := re.search(r"Unpack\[(\w+Keywords)\]", signature):
        yield _options_taken(group[1])


def _function(name: str) -> Iterator[str]:
    node = _syntax(getattr(owencat, name))
    yield f"### {name}"
    yield from _callable(name, node, ast.get_docstring(node))


def _with_docstrings(body: list[ast.stmt]) -> Iterator[tuple[ast.stmt, str]]:
    """Each statement and its docstring. That of an assignment is the text that follows it."""
    for node, after in pairwise([*body, None]):
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            yield node, ast.get_docstring(node) or ""
        else:
            yield node, after.value.value if isinstance(after, ast.Expr) else ""


def _class(kind: type) -> Iterator[str]:
    name, node = kind.__name__, _syntax(kind)
    attributes, methods = [], {}
    for member, docstring in _with_docstrings(node.body):
        if isinstance(member, ast.AnnAssign) and kind is not owencat.Design:
            attributes.append((member.target.id, member.annotation, docstring))
        elif isinstance(member, ast.FunctionDef):
            if any("property" in _code(decorator) for decorator in member.decorator_list):
                attributes.append((member.name, member.returns, docstring))
            else:
                methods[member.name] = member

    def is_public(member: str) -> bool:
        return not member.startswith("_") and f"{name}.{member}" not in INTERNAL

    yield f"### class {name}"
    if name in CONSTRUCTED:
        yield from _callable(name, methods["__init__"], ast.get_docstring(node))
    else:
        yield _prose(ast.get_docstring(node))
    if kind is owencat.Design:
        yield f"Each of its keywords is also an attribute. {_options_taken('DesignKeywords')}"
    rows = [
        [f"`{key}`", f"`{_code(hint)}`", doc] for key, hint, doc in attributes if is_public(key)
    ]
    if rows:
        yield _table(["attribute", "type", "meaning"], rows)
    for key in filter(is_public, methods):
        yield f"#### {name}.{key}"
        yield from _callable(key, methods[key], ast.get_docstring(methods[key]))


def _option(name: str, field: FieldInfo) -> list[str]:
    is_unset = field.default_factory is not None or field.default in (None, ())
    default = "" if is_unset else f"`{field.default!r}`".replace("'", '"')
    return [f"`{name}`", f"`{keyword_type(name, field)}`", default, field.description or ""]


def _options() -> Iterator[str]:
    for name, group in GROUPS.items():
        if rows := [_option(option, field) for option, field in own_fields(name).items()]:
            yield f"### {group.title}"
            yield _table(["keyword", "type", "default", "meaning"], rows)


def _argument_types() -> str:
    rows = [
        [f"`{node.name if isinstance(node, ast.ClassDef) else _code(node.targets[0])}`", docstring]
        for node, docstring in _with_docstrings(ast.parse(inspect.getsource(argument_types)).body)
        if docstring
    ]
    return _table(["type", "what it is"], rows + OTHER_TYPES)


def reference_page() -> str:
    """The text of docs/api.md."""
    classes = [name for name in owencat.__all__ if inspect.isclass(getattr(owencat, name))]
    plots = [name for name in owencat.__all__ if name.startswith("plot_")]
    functions = [name for name in owencat.__all__ if name not in classes + plots]
    contents = {
        "Classes": [_link(f"class {name}", name) for name in classes],
        "Functions": [_link(name) for name in functions],
        "Plots": [_link(name) for name in plots],
        "Results": [_link(f"class {kind.__name__}", kind.__name__) for kind in RESULTS],
        "Options": [_link(group.title) for group in GROUPS.values() if group.title],
    }
    parts = [
        INTRODUCTION.strip(),
        _table(["part", "contents"], [[_link(k), ", ".join(v)] for k, v in contents.items()]),
        "## Classes",
        *(part for name in classes for part in _class(getattr(owencat, name))),
        "## Functions",
        *(part for name in functions for part in _function(name)),
        "## Plots",
        ABOUT_PLOTS,
        *(part for name in plots for part in _function(name)),
        "## Results",
        ABOUT_RESULTS,
        *(part for kind in RESULTS for part in _class(kind)),
        "## Options",
        ABOUT_OPTIONS,
        *_options(),
        "## Types of arguments",
        _argument_types(),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"
