"""A multistage test, from the first question to the exports."""

from hosting import exported, finish, send, start

DESIGN = """bank = "bank.csv"
modules = "module"
stages = [["start"], ["easy", "hard"]]
route_cuts = {start = 2}
pretest = ["new"]
cuts = [0]
decide = "none"
"""


def test_a_served_test_keeps_its_routes_through_a_restart(serve, tmp_path):
    rows = [
        f"{module}{n},1.2,{centre + n / 4},1.7,{module},{n} + 1?,{n + 1},{n + 2},A"
        for module, centre in {"start": 0, "easy": -1, "hard": 1}.items()
        for n in range(3)
    ]
    header, untried = "id,a,b,metric,module,stem,A,B,key", "new,,,1.7,,5 + 1?,6,7,A"
    (tmp_path / "bank.csv").write_text("\n".join([header, *rows, untried]))
    (path := tmp_path / "quiz.toml").write_text(DESIGN)
    client = serve(path)
    begun = {answer: send(client, start(client), answer).json() for answer in "AB"}
    client = serve(path)
    for answer, state in begun.items():
        last, _ = finish(client, state, lambda item, answer=answer: answer)
        assert last["answered"] == last["most_items"] == 7
    results = exported(client, "results")
    assert [(row["route"], row["items"], row["stop"], row["p_pass"] > 0.5) for row in results] == [
        ("start > hard", 6, "last_stage", True),
        ("start > easy", 6, "last_stage", False),
    ]
