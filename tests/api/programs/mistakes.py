"""Mistakes that mypy must find. This program is checked, and never run.

Each comment names the error that its line must give. Under --strict, mypy fails a line that gives
another error, and also one that gives none.
"""

import owencat as oc

bank = oc.read_bank("urry-b")
test = oc.AdaptiveTest(bank)
study = test.simulate()
comparison = oc.compare([test, test])

oc.simulate(test)  # type: ignore[attr-defined]

oc.AdaptiveTest(bank, max_item=20)  # type: ignore[call-arg]
oc.AdaptiveTest(bank, select="fischer")  # type: ignore[arg-type]
oc.AdaptiveTest(bank, metric="logistic")  # type: ignore[arg-type]
oc.AdaptiveTest(bank, max_items=2.5)  # type: ignore[arg-type]
oc.AdaptiveTest(bank, prior=0.5)  # type: ignore[arg-type]
oc.AdaptiveTest(bank, content=[0.5, 0.5])  # type: ignore[arg-type]
oc.AdaptiveTest(bank, content={"area": 0.5})  # type: ignore[dict-item]
oc.AdaptiveTest(bank, select=bank.attribute)  # type: ignore[arg-type]
oc.AdaptiveTest(bank, blueprint=True)  # type: ignore[arg-type]
oc.AdaptiveTest(500)  # type: ignore[arg-type]

oc.AdaptiveTest.from_file("test.toml", length=20)  # type: ignore[call-arg]
oc.AdaptiveTest.from_file("test.toml", scoring="mle")  # type: ignore[arg-type]
oc.AdaptiveTest.from_file(bank)  # type: ignore[arg-type]

test.start(priors=(0, 1))  # type: ignore[call-arg]
test.start(earlier="high")  # type: ignore[arg-type]
test.resume(test.start())  # type: ignore[arg-type]

test.simulate(fill=True)  # type: ignore[call-arg]
test.simulate("1000")  # type: ignore[arg-type]
test.simulate(truth=test)  # type: ignore[arg-type]
test.simulate(priors=study)  # type: ignore[arg-type]
test.simulate(executor=4)  # type: ignore[arg-type]

test.replay("answers.csv", population="normal")  # type: ignore[call-arg]
test.replay("answers.csv", omits="zero")  # type: ignore[arg-type]
test.replay(bank)  # type: ignore[arg-type]

test.score("answers.csv", max_items=20)  # type: ignore[call-arg]
test.score("answers.csv", scoring="mle")  # type: ignore[arg-type]
test.score("answers.csv", threads="all")  # type: ignore[arg-type]

oc.score(bank, "answers.csv", select="fisher")  # type: ignore[call-arg]
oc.score(bank, "answers.csv", scoring="mle")  # type: ignore[arg-type]
oc.score(oc.read_responses("answers.csv"), "answers.csv")  # type: ignore[arg-type]

oc.person_fit(bank, "answers.csv", examinees=1)  # type: ignore[call-arg]
oc.person_fit(bank, "answers.csv", scoring="mle")  # type: ignore[arg-type]
oc.person_fit(bank, study)  # type: ignore[arg-type]

oc.calibrate("answers.csv", groups="sex")  # type: ignore[call-arg]
oc.calibrate("answers.csv", "5pl")  # type: ignore[arg-type]
oc.calibrate("answers.csv", item_models={"q1": "5pl"})  # type: ignore[dict-item]
oc.calibrate("answers.csv", anchor=test)  # type: ignore[arg-type]

oc.link(bank, bank, base_attributes="more.csv")  # type: ignore[call-arg]
oc.link(bank, bank, method="mean-mean")  # type: ignore[arg-type]
oc.link(bank, None)  # type: ignore[arg-type]

oc.compare([test, test], trace=True)  # type: ignore[call-arg]
oc.compare(bank)  # type: ignore[arg-type]

oc.agreement(test, "answers.csv", examinees=100)  # type: ignore[call-arg]
oc.agreement(test, "answers.csv", omits="zero")  # type: ignore[arg-type]
oc.agreement(bank, "answers.csv")  # type: ignore[arg-type]

oc.read_bank("bank.csv", metrics=1.7)  # type: ignore[call-arg]
oc.read_bank("bank.csv", model="ggum")  # type: ignore[arg-type]
oc.read_bank("bank.csv", where=["area"])  # type: ignore[arg-type]

oc.read_responses("answers.csv", keys="ABC")  # type: ignore[call-arg]
oc.read_responses("answers.csv", response_columns={"person": "who"})  # type: ignore[dict-item]
oc.read_responses("answers.csv", "bank.csv")  # type: ignore[arg-type]

oc.check_bank(bank, length=20)  # type: ignore[call-arg]
oc.check_bank(bank, se="0.3")  # type: ignore[arg-type]

oc.reproduce(parts="urry-1")  # type: ignore[call-arg]
oc.reproduce(only=["urry-4"])  # type: ignore[list-item]
oc.reproduce(seed=0.5)  # type: ignore[arg-type]

oc.write_bank(bank, "bank.csv", "bilog")  # type: ignore[arg-type]
oc.report(test, "report.html")  # type: ignore[arg-type]
oc.plot_by_ability(study, "error")  # type: ignore[arg-type]
oc.plot_differences(comparison, "error")  # type: ignore[arg-type]
