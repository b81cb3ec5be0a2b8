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

That prints everything below. `--only urry-2,search` picks parts, and `--json` and `--report
FILE.html` give other forms; in Python it is `oc.reproduce()`. Urry's tables are run by his own
procedure, `--select urry-1971 --scoring owen --ties first`. The figures are for seed 1971, and the
times are from one core of a shared x86-64 machine."""


def markdown(table):
    rule = ["---" if isinstance(cell, str) else "---:" for cell in table.rows[0]]
    lines = [table.header, rule, *table.rows]
    return "\n".join(f"| {' | '.join(figure(c, table.digits) for c in line)} |" for line in lines)


if __name__ == "__main__":
    blocks = [OPENING]
    for title, findings, table in oc.reproduce().parts.values():
        text, note = (
            textwrap.fill(words, 100, break_on_hyphens=False)
            for words in (" ".join(findings), table.note)
        )
        blocks += [f"## {title}", text, markdown(table), note]
    print("\n\n".join(filter(None, blocks)))
