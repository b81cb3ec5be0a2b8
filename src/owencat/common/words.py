"""What people read in place of the codes that files and JSON hold.

Nothing tells an exam's bank from a rating scale's, so these words suit both.
"""

_WORDS = {
    "stop": {
        "max_items": "length limit",
        "se": "target SE",
        "exhausted": "no items left",
        "uninformative": "no informative item left",
        "decision": "sure decision",
        "complete": "all answers scored",
        "ended": "ended early",
    },
    "flag": {
        "no_answers": "no answers",
        "all_lowest": "all answers lowest",
        "all_highest": "all answers highest",
        "at_limit": "score at its limit",
    },
    "decision": {"fail": "below the cut", "pass": "at or above the cut"},
    "model": {"gpcm": "partial credit"},
}


def words_for(field: str) -> dict[str, str]:
    """Each code of a field such as `stop` or `flag`, and its words. Other fields have none."""
    return _WORDS.get(field, {})


def in_words(field: str, code: str) -> str:
    """One code in words. Some, such as `level 2`, are words already."""
    return words_for(field).get(code, code)
