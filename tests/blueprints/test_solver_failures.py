"""A run of HiGHS that fails, or reaches a limit, is no proof that a blueprint cannot be met."""

import highspy
import pytest
from blueprints.pools import ITEM_RULES, PASSAGE_RULES, PLAIN, READING, simulated, table

import owencat as oc

STATUS = highspy.HighsModelStatus


@pytest.fixture
def failing(monkeypatch):
    """Make the runs of HiGHS for which `when()` holds end with a status and no solution."""
    real = highspy.Highs

    def fail(status=STATUS.kSolveError, when=lambda: True):
        class Failing(real):
            def run(self):
                self.failed = when()
                return highspy.HighsStatus.kWarning if self.failed else super().run()

            def getModelStatus(self):  # noqa: N802
                return status if self.failed else super().getModelStatus()

        monkeypatch.setattr(highspy, "Highs", Failing)

    return fail


def finished(attempt, skip=()):
    """The items answered in the rest of a test, with those at these steps skipped."""
    answered, step = [], 0
    while item := attempt.next_item():
        if step in skip:
            attempt.skip(item.id)
        else:
            attempt.answer(item.id, step % 2)
            answered.append(item.id)
        step += 1
    return answered


def test_other_code_may_use_highs_with_more_threads():
    expected = simulated(PLAIN.test(ITEM_RULES), 2)
    other = highspy.Highs()
    other.resetGlobalScheduler(True)
    try:
        other.setOptionValue("output_flag", False)
        other.setOptionValue("threads", 2)
        other.addVar(0, 1)
        assert other.run() == highspy.HighsStatus.kOk
        assert simulated(PLAIN.test(ITEM_RULES), 2) == expected
    finally:
        other.resetGlobalScheduler(True)


@pytest.mark.parametrize(
    ("status", "reason"),
    [
        (STATUS.kSolveError, "Solve error"),
        (STATUS.kMemoryLimit, "Memory limit"),
        (STATUS.kIterationLimit, "Iteration limit"),
        (STATUS.kUnknown, "Unknown"),
        (STATUS.kSolutionLimit, "2,000 nodes"),
    ],
)
def test_a_failure_at_the_start_gives_its_reason(failing, status, reason):
    failing(status)
    with pytest.raises(oc.InputError, match=f"{reason}.*neither built a test nor showed"):
        PLAIN.test(ITEM_RULES).start()


def test_a_conflict_is_still_named_if_narrowing_it_fails(failing):
    runs = iter([False])
    failing(when=lambda: next(runs, True))
    rules = table(("Number", "Item", "", 4, 4), ("Number", "Item", "AREA", 2, 3))
    with pytest.raises(oc.InputError, match=r"(?s)can meet these together.*C2"):
        PLAIN.test(rules).start()


def test_a_cap_that_cannot_be_checked_is_not_refused(failing, caplog):
    rules, runs = table(("Number", "Item", "", 4, 4)), []
    failing(when=lambda: runs.append(False))
    PLAIN.test(rules)
    failing(when=lambda: runs.pop() if runs else True)
    PLAIN.test(rules, max_exposure=0.5)
    assert "not known whether max_exposure can be kept" in caplog.text
    assert "every test must have" not in caplog.text


@pytest.mark.parametrize("randomesque", [1, 3])
@pytest.mark.parametrize(("pool", "rules"), [(PLAIN, ITEM_RULES), (READING, PASSAGE_RULES)])
def test_a_live_test_keeps_its_last_shadow_test(failing, caplog, pool, rules, randomesque):
    attempt = pool.test(rules, randomesque=randomesque).start(seed=1)
    attempt.next_item()
    failing()
    assert pool.checker(rules).broken(finished(attempt)) == []
    assert "HiGHS" not in caplog.text


def test_a_live_test_with_no_shadow_test_goes_on_toward_its_bounds(failing, caplog):
    rules = table(
        ("Number", "Item", "", 12, 12),
        ("Number", "Item", "AREA", 4, 4),
        ("Exclude", "Item", "WORDS > 30"),
        ("Enemy", "Item", "WORDS < 20"),
    )
    attempt = PLAIN.test(rules).start(seed=1)
    attempt.next_item()
    failing()
    assert PLAIN.checker(rules).broken(finished(attempt, skip=[1])) == []
    assert caplog.text.count("'Solve error' during a test") == 1


def test_a_test_that_owes_nothing_is_not_cut_short(failing):
    rules = table(("Number", "Item", "", 2, 9), ("Number", "Item", 'AREA == "algebra"', 0, 1))
    attempt = PLAIN.test(rules, se=0.01).start(seed=1)
    attempt.next_item()
    failing()
    answered = finished(attempt, skip=[3])
    assert len(answered) == 9
    assert PLAIN.checker(rules).broken(answered) == []
