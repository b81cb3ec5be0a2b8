"""Which column of a bank holds which parameter."""

import re
from collections.abc import Mapping

import numpy as np

from owencat.common.arrays import Floats
from owencat.common.errors import InputError, did_you_mean, refuse, some
from owencat.io.headers import NO_VALUE, ROW_NAMES, fold
from owencat.io.tables import Table, parse_numbers
from owencat.models import NAMES

# A role is a parameter's name in --columns. Numbered ones are a polytomous item's steps.
ROLES = ("id", "a", "b", "c", "d", "intercept", "model", "metric")
NUMBERED_ROLES = ("b", "intercept", "offset", "tau", "par")

ATTRIBUTE_MARK = "attribute:"
POPULATION_COLUMNS = ("population_mean", "population_sd")

_NAMES = {
    "a": "a aj ai a1 slope slopes discrimination discriminations disc discrim dscrmn alpha alphaj"
    " discriminability",
    "b": "b bj bi difficulty difficulties diff dffclt location threshold beta delta lambdaj measure"
    " xsi",
    "c": "c cj ci g guess guessing gussng pseudoguessing chance floor lowerasymptote asymptote",
    "d": "d u inattention slipping ceiling upperasymptote feasibility",
    "intercept": "intercept",
    "model": "model itemtype",
    "metric": "metric scalingconstant",
}
_STEP_NAMES = {
    "b": "b bj cb beta betaj delta deltaj threshold thresh difficulty step extrmt catgr",
    "offset": "d dj",
    "intercept": "intercept",
    "tau": "tau",
    "par": "par",
    # These are read only to be checked: the slopes of further dimensions, and mirt's scoring
    # weights.
    "a": "a",
    "ak": "ak",
    "c": "c",
}
_ROLE_OF = {name: role for role, names in _NAMES.items() for name in names.split()}
_STEP_ROLE_OF = {name: role for role, names in _STEP_NAMES.items() for name in names.split()}
_FILLER = {
    *("param", "params", "parameter", "parameters", "par", "irt", "item", "items", "nu", "zeta"),
    *("est", "estimate", "value", "logits", "probability", "prob", "pseudo"),
}
SLIPS = re.compile(r"(?i)slip|(?<![a-z])lapse|careless")
# A bank would load without these two, so the user is asked about a column that resembles one.
_ASYMPTOTES = {"c": "the floor (guessing)", "d": "the ceiling"}
_LIKE_ASYMPTOTE = {
    "c": re.compile(r"(?i)guess|asympt|chance|(^|[\W_])(c|g|lower|gamma)($|[\W_])"),
    "d": re.compile(rf"{SLIPS.pattern}|ceil|feasib|inatt|(^|[\W_])(d|u|upper|lambdas?)($|[\W_])"),
}
_NOT_ASYMPTOTE = re.compile(
    r"(?i)(^|[\W_])(s\.?e|sd|std|err\w*|var|ci|prior|old|option|choice)($|[\W_])|_lower|_upper"
)
_ITEM_IDS = (
    *("id", "item id", "item", "item name", "item code", "item label", "question id", "co item"),
    *("item number", "item no"),
)
_LIKE_ID = re.compile(r"(?i:^(name|label|code)|[\W_]id)$|[A-Z]id$|[a-z]I[dD]$")
STEMS = ("stem", "question", "prompt", "question text", "item text", "text")

MODEL_NAMES = {
    **{fold(name): name for name in NAMES},
    **dict.fromkeys(["drm", "rasch", "1pl", "2pl", "3pl", "4pl"], "dichotomous"),
    **dict.fromkeys(["1plm", "2plm", "3plm", "4plm"], "dichotomous"),
    **dict.fromkeys(["gr", "grm", "gradedresponse"], "graded"),
    **dict.fromkeys(["gpc", "pcm", "pc", "partialcredit", "gpcmirt"], "gpcm"),
}


def role_of(name: str) -> str | None:
    """The role that a name suggests: `Slope (a)` is a, and `Step 1 (dj1)` is offset1."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", name[:200]).casefold()
    words = re.findall(r"[^\W_]+", re.sub(r"[\W_]+(cat)?(?=\d+\b)", "", spaced))
    words = [word for word in words if word not in _FILLER]
    if role := _ROLE_OF.get("".join(words)):
        return role
    roles = {_word_role(word) for word in words}
    if len(roles) == 2 and re.fullmatch(r"step\d+", words[0]):
        return _word_role(words[-1])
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


def assign_roles(table: Table, stated: Mapping[str, str]) -> dict[str, str]:
    """Find the column for each role, and ask the user if two columns could have the same role."""
    roles = {_checked(role): table.need(name) for role, name in stated.items() if name}
    settled = {_checked(role) for role in stated}
    taken = {*roles.values(), *_answer_options(table, roles)}
    found: dict[str, list[str]] = {}
    for written, column in zip(table.header or table.columns, table.columns, strict=True):
        role = "metric" if _is_scaling_constant(table, column) else role_of(written)
        if role and role not in settled and column not in taken and _suits(table, column, role):
            found.setdefault(role, []).append(column)
    if not (found.keys() | roles.keys()) & {"b", "b1"}:
        # In a table with no difficulty, `d` is mirt's intercept and not a ceiling, unless the user
        # says otherwise.
        bare = [column for column in found.get("d", []) if fold(column) in ("d", "itemsd")]
        found |= {"d": [c for c in found.get("d", []) if c not in bare], "bare d": bare}
    asks = [
        f"{some(columns)} could each be {role}: say which, as in --columns {role}={columns[0]}"
        for role, columns in found.items()
        if len(columns) > 1
    ]
    spoken_for = taken.union(*found.values())
    after_b = _floors_after(table, roles["b"]) if "b" in roles and table.header else None
    asks += [
        f"{column} may be {what}: say --columns {role}={column}, or {role}= if it is not"
        for role, what in _ASYMPTOTES.items()
        if not found.get(role) and role not in settled
        for column in table.columns
        if column not in spoken_for
        and (_holds_asymptotes(table, column, role) or (role == "c" and column == after_b))
    ]
    refuse(table.name, asks)
    roles |= {role: columns[0] for role, columns in found.items() if columns}
    if "id" not in settled and (ids := id_column(table, {*taken, *roles.values()})):
        roles["id"] = ids
    return roles


def _checked(role: str) -> str:
    role = role.lower()
    if role in ROLES or re.fullmatch(rf"({'|'.join(NUMBERED_ROLES)})[1-9][0-9]?", role):
        return role
    raise InputError(
        f"--columns cannot name {role!r}{did_you_mean(role, ROLES)}. It takes {', '.join(ROLES)}, "
        "and the steps b1…, intercept1…, offset1… (taken from b) or tau1… (added to b)"
    )


def _suits(table: Table, column: str, role: str) -> bool:
    """Whether a column's values suit a role. A `difficulty` of easy and hard does not."""
    cells = table.text(column).drop_nulls()
    if role == "model":
        values = {fold(value) for value in cells.unique()}
        known = values & {*MODEL_NAMES, "nominal", "nrm"}
        return bool(known or table.find("par1") or not values)
    if role == "metric":
        return bool(cells.str.contains(r"^[\d.,]+$|^(?i)normal$").any())
    cells = cells.head(1000)
    cells = cells.filter(~cells.str.to_lowercase().is_in(list(NO_VALUE)))
    return cells.is_empty() or bool(cells.str.contains(r"\d").any())


def _like_asymptote(name: str, role: str) -> bool:
    return bool(_LIKE_ASYMPTOTE[role].search(name) and not _NOT_ASYMPTOTE.search(name))


def may_be_misread(name: str) -> bool:
    """Whether an attribute of this name needs ATTRIBUTE_MARK to be read back as one."""
    like = any(_like_asymptote(name, role) for role in _ASYMPTOTES)
    reserved = fold(name) in map(fold, ("id", *POPULATION_COLUMNS))
    return bool(role_of(name) or like or reserved or name.startswith(ATTRIBUTE_MARK))


def as_chances(values: Floats, column: str) -> Floats:
    """Read a floor or a ceiling as chances. R mirt and flexMIRT may print it as `logit(g)`."""
    return (1 + np.tanh(values / 2)) / 2 if fold(column).startswith("logit") else values


def _holds_asymptotes(table: Table, column: str, role: str) -> bool:
    if column.startswith(ATTRIBUTE_MARK) or not _like_asymptote(column, role):
        return False
    values = as_chances(parse_numbers(table.text(column))[0], column)
    values = values[~np.isnan(values)]
    if not (values % 1).any() or not ((values >= 0) & (values <= 1)).all():
        return False
    return bool(role == "c" or SLIPS.search(column) or values.mean() > 0.5)


def _floors_after(table: Table, b: str) -> str | None:
    """If the user had to name the column of b, the next one may be a floor with an unusual name."""
    for column in table.columns[table.columns.index(b) + 1 :][:1]:
        values = parse_numbers(table.text(column).drop_nulls())[0]
        low = values.any() and ((values >= 0) & (values <= 0.6)).all()
        if low and not _NOT_ASYMPTOTE.search(column):
            return column
    return None


def _is_scaling_constant(table: Table, column: str) -> bool:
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


def id_column(table: Table, taken: set[str]) -> str | None:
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
