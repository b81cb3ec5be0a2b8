"""What people read in place of the codes that files and JSON hold.

A bank does not say whether it is for an exam or a rating scale, so these words suit both.
"""

from owencat.cat import stopping
from owencat.models import MODELS

_WORDS = {
    "stop": {
        "max_items": "length limit",
        "exhausted": "no items left",
        "complete": "all answers scored",
        "ended": "ended early",
        "turns_over": "each ability had its turn",
        "last_stage": "last stage done",
        **{rule.reason: rule.words for rule in stopping.RULES},
    },
    "flag": {
        "no_answers": "no answers",
        "all_lowest": "all answers lowest",
        "all_highest": "all answers highest",
        "at_limit": "score at its limit",
        "incomplete": "the composite lacks an ability",
    },
    "decision": {"fail": "below the cut", "pass": "at or above the cut"},
    "column": {"p_fail": "chance below", "p_pass": "chance above"},
    "model": {model.name: model.words for model in MODELS},
}


def words_for(field: str) -> dict[str, str]:
    """Map the codes of a field such as `stop` or `flag` to words. Other fields have none."""
    return _WORDS.get(field, {})


def in_words(field: str, code: str) -> str:
    """Put a code into words. A code such as `level 2` needs no change, and is returned as it is."""
    return words_for(field).get(code, code)
