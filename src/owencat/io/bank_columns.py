"""Which column of a bank holds which parameter."""

import csv
import re
from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np

from owencat.cat.unordered import INTERCEPT, SLOPE
from owencat.common.arrays import Floats
from owencat.common.errors import InputError, did_you_mean, refuse, some
from owencat.io.headers import NO_VALUE, ROW_NAMES, find_name, fold
from owencat.io.tables import Table, parse_numbers
from owencat.models import NAMES

# A role is a parameter's name in --columns. Numbered ones are a polytomous item's steps.
ROLES = ("id", "a", "b", "c", "d", "intercept", "model", "metric")
NUMBERED_ROLES = ("b", "intercept", "offset", "tau", "par")
LABEL_ROLES = ("id", "model", "metric")

ATTRIBUTE = "attribute"
ATTRIBUTE_MARK = f"{ATTRIBUTE}:"
POPULATION_COLUMNS = ("population_mean", "population_sd")
DIMENSIONS, CORRELATIONS = "dimensions", "correlations"

# The field's own words for each parameter. Names that belong to one program are in its format.
_NAMES = {
    "a": "a aj ai a1 slope slopes discrimination discriminations disc discrim discriminability"
    " alpha",
    "b": "b bj bi difficulty difficulties diff location threshold beta delta measure",
    "c": "c cj ci g guess guessing pseudoguessing chance floor lowerasymptote asymptote",
    "d": "d u inattention slipping ceiling upperasymptote feasibility",
    "intercept": "intercept",
    "model": "model itemtype",
    "metric": "metric scalingconstant",
}
_STEP_NAMES = {
    "b": "b bj beta delta threshold thresh difficulty step",
    "offset": "d dj",
    "intercept": "intercept",
    "tau": "tau",
    "a": "a slope",  # These are the slopes on further abilities.
}
_ROLE_OF = {name: role for role, names in _NAMES.items() for name in names.split()}
_STEP_ROLE_OF = {name: role for role, names in _STEP_NAMES.items() for name in names.split()}
_FILLER = {
    *("param", "params", "parameter", "parameters", "par", "irt", "item", "items", "nu", "zeta"),
    *("est", "estimate", "value", "logits", "probability", "prob", "pseudo"),
}
_ITEM_IDS = (
    *("id", "item id", "item", "item name", "item code", "item label", "question id", "co item"),
    *("item number", "item no"),
)
_LIKE_ID = re.compile(
    r"(?i:^(name|label|code|(item|question)[\W_]?(num|number|nr|no))|[\W_]id)$|[A-Z]id$|[a-z]I[dD]$"
)
STEMS = ("stem", "question", "prompt", "question text", "item text", "text")

MODEL_NAMES = {
    **{fold(name): name for name in NAMES},
    **dict.fromkeys(["drm", "rasch", "1pl", "2pl", "3pl", "4pl"], "dichotomous"),
    **dict.fromkeys(["1plm", "2plm", "3plm", "4plm"], "dichotomous"),
    **dict.fromkeys(["gr", "grm", "gradedresponse"], "graded"),
    **dict.fromkeys(["gpc", "pcm", "pc", "partialcredit", "gpcmirt"], "gpcm"),
    "nrm": "nominal",
}
_OTHER_MODEL = re.compile(
    r"5plm?|m[1-4]pl|[2-4]plnrm|g?gum|ideal|unfolding|sequential|tutz|g?rsm|mgrm"
)


def words_of(name: str) -> list[str]:
    """The telling words of a column's name: `Item step 1 (est.)` has only `step1`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", name[:200]).casefold()
    words = re.findall(r"[^\W_]+", re.sub(r"[\W_]+(cat)?(?=\d+\b)", "", spaced))
    return [word for word in words if word not in _FILLER]


def role_of(name: str) -> str | None:
    """The role that a name suggests: `Slope (a)` is a, and `Threshold 2` is b2."""
    if of_category := re.fullmatch(r"nominal(slope|intercept)([0-9]{1,2})", fold(name)):
        return f"{SLOPE if of_category[1] == 'slope' else INTERCEPT}{int(of_category[2])}"
    words = words_of(name)
    if role := _ROLE_OF.get("".join(words)):
        return role
    roles = {_word_role(word) for word in words}
    return roles.pop() if len(roles) == 1 else None


def _word_role(word: str) -> str | None:
    step = re.fullmatch(r"([a-z]+)([0-9]{1,2})", word)
    if word not in _ROLE_OF and step and step[1] in _STEP_ROLE_OF:
        return f"{_STEP_ROLE_OF[step[1]]}{int(step[2])}"
    return _ROLE_OF.get(word)


def numbered(roles: Mapping[str, str], prefix: str) -> dict[int, str]:
    """The columns whose role is this prefix and a number, by that number."""
    steps = (role.removeprefix(prefix) for role in roles if role.startswith(prefix))
    return {int(step): roles[prefix + step] for step in steps if step.isdigit()}


def stated_roles(table: Table, columns: Mapping[str, str]) -> dict[str, str]:
    """The roles that `--columns` names, each with its column, or with "" if it has none."""
    stated = {role: name for role, name in columns.items() if name.lower() != ATTRIBUTE}
    return {_checked(role): name and table.need(name) for role, name in stated.items()}


def known_attributes(table: Table, columns: Mapping[str, str]) -> set[str]:
    """The columns that are no parameters: those that are marked so, and a question's options."""
    named = (table.need(name) for name, what in columns.items() if what.lower() == ATTRIBUTE)
    marked = (column for column in table.columns if column.startswith(ATTRIBUTE_MARK))
    stated = {role: column for role, column in stated_roles(table, columns).items() if column}
    slopes = named_slopes(table, listed_abilities(table))
    return {*named, *marked, *_answer_options(table, stated), *slopes}


def column_for(columns: Sequence[str], name: str) -> str | None:
    """The one of these columns that has this name, however it is spelt."""
    place = find_name(name, columns)
    return None if place is None else columns[place]


def correlation_column(*abilities: str) -> str:
    """The name of the column of correlations with one ability, or between two."""
    return "_".join(["correlation", *abilities])


def is_like_option(name: str) -> bool:
    """Whether a name is a number or an option's letter, which a cell may hold by chance."""
    return re.fullmatch(r"\d+|[A-Ha-h]", name) is not None


def is_named_after(column: str, *prefixes: str) -> bool:
    """Whether a name is one of these prefixes, followed by more words."""
    spelt = column.casefold().replace(" ", "_").replace(".", "_")
    return spelt.startswith(tuple(f"{prefix}_" for prefix in prefixes))


def stated_dimensions(table: Table) -> str:
    """What the column `dimensions` says, if it says the same in every row that is not blank."""
    columns = [column for column in table.columns if column.casefold() == DIMENSIONS]
    if len(columns) != 1:
        return ""
    cells = table.text(columns[0]).drop_nulls()
    return cells[0] if cells.str.to_lowercase().n_unique() == 1 else ""


def names_in_cell(text: str) -> list[str]:
    """The names in `algebra|geometry`. One that holds a bar is in quotes."""
    cells = next(csv.reader([" ".join(text[:100_000].splitlines())], delimiter="|"), [])
    return [name.strip() for name in cells]


def cell_of_names(names: Iterable[str]) -> str:
    """The reverse of `names_in_cell`."""
    return "|".join('"{}"'.format(n.replace('"', '""')) if set(n) & set('|"') else n for n in names)


def listed_abilities(table: Table) -> list[str]:
    """The names that the column `dimensions` lists. They are abilities only if they have slopes."""
    return names_in_cell(stated_dimensions(table))


def named_slopes(table: Table, names: Sequence[str]) -> list[str]:
    """The columns a_NAME of these abilities, or nothing if the table is not laid out so."""
    if not names or "a" in map(str.casefold, table.columns):
        return []
    others = [c for c in table.columns if re.match(r"(?i)a[\W_]", c)]
    found = {name: column_for(others, f"a_{name}") for name in names}
    absent = [f"a_{name}" for name, column in found.items() if not column]
    if 0 < len(absent) < len(found):
        raise InputError(f"{table.name}: each ability needs its slopes, so add {some(absent)}")
    return [column for column in found.values() if column]


def assign_roles(
    table: Table, columns: Mapping[str, str], parameters: Mapping[str, str] | None = None
) -> dict[str, str]:
    """Find the column for each role, and ask the user if two columns could have the same role.

    Args:
        columns: what the user said in `--columns`.
        parameters: the parameters' columns, if a format has found them.
    """
    stated = {**(parameters or {}), **stated_roles(table, columns)}
    roles = {role: column for role, column in stated.items() if column}
    taken = {*roles.values(), *known_attributes(table, columns)}
    found: dict[str, list[str]] = {}
    for written, column in zip(table.header or table.columns, table.columns, strict=True):
        role = "metric" if is_scaling_constant(table, column) else role_of(written)
        wanted = role not in stated and (parameters is None or role in LABEL_ROLES)
        if role and wanted and column not in taken and _suits(table, column, role):
            found.setdefault(role, []).append(column)
    asks = [
        f"{some(rivals)} could each be {role}: say which, as in --columns {role}={rivals[0]}"
        for role, rivals in found.items()
        if len(rivals) > 1
    ]
    refuse(table.name, asks)
    roles |= {role: rivals[0] for role, rivals in found.items()}
    if "id" not in stated and (ids := id_column(table, {*taken, *roles.values()})):
        roles["id"] = ids
    return roles


def _checked(role: str) -> str:
    role = role.lower()
    if re.fullmatch(rf"({SLOPE}|{INTERCEPT})[1-9]?[0-9]", role):
        return role
    if role in ROLES or re.fullmatch(rf"({'|'.join(NUMBERED_ROLES)})[1-9][0-9]?", role):
        return role
    raise InputError(
        f"--columns cannot name {role!r}{did_you_mean(role, ROLES)}. It takes {', '.join(ROLES)}, "
        "the steps b1…, intercept1…, offset1… (taken from b) or tau1… (added to b), and "
        f"NAME={ATTRIBUTE}"
    )


def _suits(table: Table, column: str, role: str) -> bool:
    """Whether a column's values suit a role. A `difficulty` of easy and hard does not."""
    cells = table.text(column).drop_nulls()
    if role == "model":
        values = {fold(value) for value in cells.unique()}
        return not values or any(v in MODEL_NAMES or _OTHER_MODEL.fullmatch(v) for v in values)
    if role == "metric":
        return bool(cells.str.contains(r"^[\d.,]+$|^(?i)normal$").any())
    return may_hold_numbers(table, column)


def may_hold_numbers(table: Table, column: str) -> bool:
    """Whether a column is empty or has digits. Mistyped numbers are reported when it is read."""
    cells = table.text(column).drop_nulls().head(1000)
    cells = cells.filter(~cells.str.to_lowercase().is_in(list(NO_VALUE)))
    return cells.is_empty() or bool(cells.str.contains(r"\d").any())


def as_chances(values: Floats, column: str) -> Floats:
    """Read a floor or a ceiling as chances. R mirt and flexMIRT may print it as `logit(g)`."""
    return (1 + np.tanh(values / 2)) / 2 if fold(column).startswith("logit") else values


def is_scaling_constant(table: Table, column: str) -> bool:
    """Whether this column is the constant D. It cannot be a ceiling if it is above 1."""
    if column != "D":
        return False
    values = parse_numbers(table.text(column).drop_nulls().unique())[0]
    return len(values) == 1 and (1.69 < values[0] < 1.71 or "d" in table.columns)


def _answer_options(table: Table, stated: Mapping[str, str]) -> list[str]:
    """The columns A, B, C… where they are a question's options rather than its parameters."""
    if not any(fold(column) in map(fold, (*STEMS, "key", "answer")) for column in table.columns):
        return []
    alphabet = "ABCDEFGH" if {"A", "B"} <= set(table.columns) else "abcdefgh"
    letters = [letter for letter in alphabet if letter in table.columns]
    if letters[:2] != list(alphabet[:2]) or set(letters) & set(stated.values()):
        return []
    others = {role_of(column) for column in table.columns if column not in letters} | set(stated)
    values, bad = zip(*(parse_numbers(table.text(letter)) for letter in letters), strict=True)
    # A bank of mixed models has b1 beside its own a and b.
    stepped = "b1" in others and ("a" in others or "A" in letters)
    if others & {"b", "intercept"} or stepped or np.mean(bad) > 0.2:
        return letters
    # Numbers could be options or parameters. They are options if they are all whole, or if what
    # would be a floor is above 1.
    if "metric" in others or not any(fold(c) in map(fold, STEMS) for c in table.columns):
        return []
    whole = not (np.nan_to_num(values) % 1).any()
    past_one = len(values) > 2 and np.mean(values[2] >= 1) > 0.2
    # They are also options if the keys name them, unless other columns hold the options.
    keys = [c for c in table.columns if fold(c) in ("key", "answer", "correctanswer", "correct")]
    named = [*letters, *map(str.swapcase, letters)] if "A" in letters or np.any(bad) else []
    keyed = any(set(table.text(key)) & set(named) for key in keys)
    alone = not any(re.match("option|choice", fold(column)) for column in table.columns)
    return letters if whole or past_one or (keyed and alone) else []


def id_column(table: Table, taken: Collection[str]) -> str | None:
    """The column that names the items: by its own name, or by holding distinct labels."""
    for name in _ITEM_IDS:
        if (column := table.find(name)) and column not in taken:
            return column
    free = [c for c in table.columns if c not in taken and table.text(c).count()]
    free = [column for column in free if fold(column) not in map(fold, STEMS)]
    labels = [column for column in free if _LIKE_ID.search(column)]
    numbers: list[str] = []
    # Each save by R or pandas can put one more column of row numbers before the names.
    for written, column in zip(table.header or table.columns, table.columns, strict=True):
        if (cells := table.text(column).drop_nulls()).is_empty():
            continue
        if column not in free:
            break
        words, row_names = parse_numbers(cells)[1].any(), ROW_NAMES.fullmatch(written)
        named = column in labels or (words and cells.is_unique().all())
        if (words and row_names) or (named and not numbers):
            return column
        if not row_names:
            break
        numbers.insert(0, column)
    labels += numbers
    return next((c for c in labels if table.text(c).drop_nulls().is_unique().all()), None)
