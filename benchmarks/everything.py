"""Every command and public function, at a small, a usual and ten times the usual size.

    python benchmarks/everything.py [commands] [functions] [starting] [WORD …]

Any other word keeps only the cases whose names hold it. A case's time should grow by ten at most
from the usual size to the large one.
"""

import os
import shlex
import sys
import tempfile

import numpy as np
from measure import apart, clock, heading, process, row, run_script

# People and the items that they answer; simulated examinees; items in a large bank.
SIZES = {
    "small": {"people": 200, "items": 20, "examinees": 100, "pool": 100},
    "usual": {"people": 5000, "items": 60, "examinees": 100_000, "pool": 2000},
    "ten times": {"people": 50_000, "items": 60, "examinees": 1_000_000, "pool": 20_000},
}
STUDY = "pool.csv --examinees {examinees} --seed 1"
COMMANDS = [
    f"simulate {STUDY}",
    f"simulate {STUDY} --out out.csv --trace trace.parquet",
    f"simulate {STUDY} --report report.html",
    f"simulate {STUDY} --max-items 12 --max-exposure 0.3 --content group:1=0.5,2=0.3,3=0.2",
    f"simulate {STUDY} --scoring wle",
    f"simulate {STUDY} --se 0.3 --se-change 0.01 --screen-lowest 2",
    f"simulate {STUDY} --cuts 0.5",
    "simulate bank.csv --examinees {examinees} --seed 1 --modules group --stages '1;2,3'",
    f"compare {STUDY} --sweep select=owen,fisher",
    "replay bank.csv wide.csv --out out.csv",
    "replay bank.csv long.csv --report report.html",
    "score bank.csv wide.csv --out out.xlsx",
    "score bank.csv long.csv --person-fit --out out.csv",
    "score bank.csv wide.csv --plausible-values 5 --out out.csv",
    "change before.csv after.csv --out out.csv",
    "report after.csv --earlier before.csv --out reports.html",
    "calibrate wide.csv --model 3pl --out out.csv",
    "calibrate long.csv --model 2pl --report report.html",
    "link pool.csv pool.csv --out out.csv",
    "bank check pool.csv",
    "bank check pool.csv --report report.html",
    "bank form pool.csv --length 20 --out out.csv",
    "bank table bank.csv",
    "bank convert pool.csv --to mirt --out out.xlsx",
    "bank generate --items {pool} --out out.csv",
    "take pool.csv --max-items 20",
    "serve questions.csv --check",
    "export questions.csv --db served.db --out out.xlsx --responses out.csv",
]
FUNCTIONS = [
    "oc.read_bank('pool.csv')",
    "oc.write_bank(pool, 'out.csv')",
    "oc.generate_bank(len(pool))",
    "oc.check_bank(pool).summary()",
    "oc.AdaptiveTest(pool)",
    "oc.probabilities(pool, grid), oc.expected_scores(pool, grid), oc.information(pool, grid)",
    "oc.response_patterns(bank.subset(range(len(bank) // 4)), 0.0)",
    "oc.draw_responses(bank, abilities, seed=1)",
    "oc.read_responses('wide.csv', bank)",
    "oc.read_responses('long.csv', bank)",
    "oc.score(bank, scores)",
    "oc.person_fit(bank, scores)",
    "oc.score(bank, scores, cuts=0.5).summary()",
    "oc.score(bank, scores, plausible_values=5).summary()",
    "oc.change('before.csv', 'after.csv')",
    "oc.best_form(pool, 20)",
    "oc.sum_table(bank)",
    "oc.AdaptiveTest(bank).replay(scores)",
    "oc.agreement(oc.AdaptiveTest(bank), scores)",
    "oc.calibrate(scores, '3pl').bank",
    "oc.calibrate(scores, '2pl').summary()",
    "oc.link(pool, pool)",
    "test.simulate(examinees, seed=1).summary()",
    "oc.compare({'a': test, 'b': test}, examinees, seed=1)",
    "oc.write_table(study.frame(), 'out.csv')",
    "oc.report(study, 'report.html')",
    "oc.plot_by_ability(study, 'rmse'), oc.plot_estimates(study), oc.plot_exposure(study)",
    "oc.plot_information(pool), oc.plot_items(pool)",
    "test.start()",
    "test.resume(attempt.to_json())",
    "attempt.result",
    "attempt.predict_total()",
]


def made_up(items, seed):
    """Skewed slopes and uneven floors, unlike the banks that the search was tuned on."""
    import owencat as oc

    random = np.random.default_rng(seed)
    a, b, c = (
        random.lognormal(0, 0.35, items),
        random.normal(0.2, 1.2, items),
        random.beta(5, 20, items),
    )
    ids, groups = [f"q{n}" for n in range(items)], {"group": random.integers(1, 4, items)}
    return oc.Bank(a, b, c, metric=1.7, ids=ids, attributes=groups)


def write_inputs(folder, size):
    import polars as pl

    import owencat as oc

    os.chdir(folder)
    bank = made_up(size["items"], 1)
    oc.write_bank(bank, "bank.csv")
    oc.write_bank(made_up(size["pool"], 2), "pool.csv")
    scores = oc.draw_responses(bank, np.random.default_rng(3).normal(size=size["people"]), seed=3)
    wide = pl.DataFrame(scores, schema=list(bank.ids)).with_row_index("id")
    wide.write_csv("wide.csv")
    wide.unpivot(index="id", variable_name="item", value_name="response").write_csv("long.csv")
    for name, length in (("before.csv", 10), ("after.csv", 15)):
        oc.write_table(oc.AdaptiveTest(bank, max_items=length).replay(scores).frame(), name)
    sums = {
        "stem": pl.format("What is {} + 1?", pl.int_range(pl.len())),
        "key": pl.int_range(pl.len()) + 1,
    }
    pl.read_csv("pool.csv").with_columns(**sums).write_csv("questions.csv")
    sit(size["people"] // 10)
    return {}


def sit(people):
    """Fill a server's database with finished tests."""
    import asyncio

    import httpx

    from owencat.api.exam import read_exam
    from owencat.server.app import WorkerConfig, create_app
    from owencat.server.database import Database
    from owencat.server.publishing import prepare, publish

    async def one(client):
        state = (await client.post("/api/tests/questions/attempts", json={})).json()
        while not state["finished"]:
            item = state["item"]["id"]
            answer = {"item": item, "answer": str(int(item[1:]) + state["answered"] % 2)}
            state = (await client.post(f"/api/attempts/{state['id']}/answers", json=answer)).json()

    async def everyone(app):
        client = httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://127.0.0.1")
        for first in range(0, people, 100):
            await asyncio.gather(*(one(client) for _ in range(min(100, people - first))))

    with Database("served.db") as database:
        served = {"questions": publish(database, prepare(read_exam("questions.csv")))}
        config = WorkerConfig.of({"served": served, "admin_secret": "only-for-this-benchmark"})
        asyncio.run(everyone(create_app(database, config)))


def call(folder, size, expressions):
    """The better of two runs of each."""
    import owencat as oc

    os.chdir(folder)
    bank, pool = oc.read_bank("bank.csv"), oc.read_bank("pool.csv")
    test, abilities = oc.AdaptiveTest(pool), np.random.default_rng(3).normal(size=size["people"])
    attempt = test.start(seed=1)
    for step in range(4):
        attempt.answer(attempt.next_item().id, step % 2)
    names = {"oc": oc, "bank": bank, "pool": pool, "test": test, "attempt": attempt}
    names |= {"abilities": abilities, "scores": oc.draw_responses(bank, abilities, seed=3)}
    names |= {"examinees": size["examinees"], "grid": np.linspace(-4, 4, 81)}
    names["study"] = test.simulate(size["examinees"], seed=1)

    def seconds(code):
        with clock() as times:
            eval(code, names)
        return times["wall"]

    codes = [compile(text, "case", "eval") for text in expressions]
    return {"times": [min(seconds(code), seconds(code)) for code in codes]}


def owencat(words, folder, **more):
    return process(["-m", "owencat", *shlex.split(words)], folder, b"1\n0\n" * 10, **more)


def commands(folders, wanted):
    heading("Commands: seconds (peak MB)", "command", *SIZES)
    for words in filter(wanted, COMMANDS):
        owencat(words.format(**SIZES["small"]), folders["small"])
        runs = [owencat(words.format(**size), folders[name]) for name, size in SIZES.items()]
        label = words.replace(" --examinees {examinees} --seed 1", "").replace(
            " --items {pool}", ""
        )
        row(f"`{label}`", *(f"{run['wall']:.2f} ({run['peak']:.0f})" for run in runs))


def functions(folders, wanted):
    heading("Functions: milliseconds", "call", *SIZES)
    cases = list(filter(wanted, FUNCTIONS))
    times = [apart(call, folders[name], size, cases)["times"] for name, size in SIZES.items()]
    for text, *seconds in zip(cases, *times, strict=True):
        row(f"`{text}`", *(f"{s * 1000:,.{0 if s > 0.01 else 3}f}" for s in seconds))


def starting(folders, wanted):
    heading("Starting", "command", "seconds")
    folder = folders["small"]
    with tempfile.TemporaryDirectory() as cache:
        cases = {
            "`import numba`": lambda: process(["-c", "import numba"], folder),
            "`--help`": lambda: owencat("--help", folder),
            "`simulate` of 100": lambda: owencat("simulate urry-b --examinees 100", folder),
            "`demo`": lambda: owencat("demo", folder),
            "`reproduce`": lambda: owencat("reproduce", folder),
        }
        for label, case in cases.items():
            row(label, f"{min(case()['wall'] for _ in range(3)):.2f}")
        row("`demo`, compiling", f"{owencat('demo', folder, NUMBA_CACHE_DIR=cache)['wall']:.1f}")


def main():
    parts = {"commands": commands, "functions": functions, "starting": starting}
    words = [word for word in sys.argv[1:] if word not in parts]
    with tempfile.TemporaryDirectory() as root:
        folders = {name: tempfile.mkdtemp(dir=root) for name in SIZES}
        for name, size in SIZES.items():
            apart(write_inputs, folders[name], size)
        for name in [word for word in sys.argv[1:] if word in parts] or parts:
            parts[name](folders, lambda case: not words or any(word in case for word in words))


run_script(main)
