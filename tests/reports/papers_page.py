"""Print docs/papers.md. Run this again when the figures change."""

import textwrap

import owencat as oc
from owencat.common.display import figure

OPENING = """\
# The papers, reproduced

owencat follows two papers:

- Urry, V. W. (1971). *Individualized Testing by Bayesian Estimation.* Bureau of Testing, University
  of Washington. ERIC ED 053 162.
- Vale, C. D., & Weiss, D. J. (1977). *A Rapid Item-Search Procedure for Bayesian Adaptive Testing.*
  Research Report 77-4, University of Minnesota.

```sh
owencat reproduce
```

This command prints all the findings and tables on this page. To run only some parts, name them, as
in `--only urry-2,search`. `--json` and `--report FILE.html` give the same results in other forms,
and in Python you can call `oc.reproduce()`. Urry's tables are computed by his own procedure, which
is `--select urry-1971 --scoring owen --ties first`. The figures are for seed 1971, and the times
are from one core of a shared x86-64 machine.

In the tables, "paper" is the published figure and "ours" is owencat's. Validity is the correlation
of estimated with true ability, RMSE is the root mean square error of the estimates, and SE is their
standard error. Banks A and B are Urry's two ideal banks, which are built in as `urry-a` and
`urry-b`."""

INTRODUCTIONS = {
    "urry-1": (
        "Urry simulates a person by listing every possible pattern of answers with its chance, "
        "and drawing one pattern with a random number. A pattern such as 1001 means that the "
        "first and last of four items are right."
    ),
    "urry-2": (
        "This follows one person through a test. For example, their first answer is wrong (0), "
        "which moves the estimate of their ability from 0 to -0.68, and its SE from 1 to 0.74."
    ),
    "urry-3": (
        "Urry's samples were small, so his figures include some chance. The columns headed "
        '"range" show how much a sample of his size can vary. For example, his 12.2 items on '
        "bank A lie within our range of 11.5 to 12.4."
    ),
    "saving": (
        "Urry's best-known result compares an adaptive test with giving all 80 items of bank C "
        "and counting the right answers. The saving is the share of those items that the "
        "adaptive test does not need."
    ),
    "search": (
        "A full search evaluates every item before each choice. Vale and Weiss group the items "
        "into a grid of blocks by slope and difficulty, and skip the blocks that cannot hold "
        'the best item. The columns headed "Share" give the cost of that search as a percentage '
        "of the cost of the full one."
    ),
    "priors": (
        "Urry asked how much a test could be shortened by what is already known of a person, "
        "such as an earlier grade. Here each person's prior comes from a predictor that has a "
        'correlation of r with their ability. In the rows marked "Right", the prior describes '
        "the person correctly, and in the last four rows it does not."
    ),
    "grid": (
        "Vale and Weiss did not settle how many blocks the grid should have. With too few, each "
        "block holds many items to evaluate, and with too many, there are many blocks to "
        "check. A shortlist is [a cached list of the best items](method.md#shortlists) for a "
        "small range of ability estimates."
    ),
    "difficulty": (
        "A simpler rule than Owen's is to give the item whose difficulty is nearest to the "
        "estimate of ability. This compares the two rules, both on tests of 30 items and on "
        "tests that run until the SE is 0.3."
    ),
}


def markdown(table):
    rule = ["---" if isinstance(cell, str) else "---:" for cell in table.rows[0]]
    lines = [table.header, rule, *table.rows]
    return "\n".join(f"| {' | '.join(figure(c, table.digits) for c in line)} |" for line in lines)


if __name__ == "__main__":
    blocks = [OPENING]
    for name, (title, findings, table) in oc.reproduce().parts.items():
        introduction, text, note = (
            textwrap.fill(words, 100, break_on_hyphens=False)
            for words in (INTRODUCTIONS[name], " ".join(findings), table.note)
        )
        blocks += [f"## {title}", introduction, text, markdown(table), note]
    print("\n\n".join(filter(None, blocks)))
