"""Short fault runs on real processes, and proof that the checks can fail. The model is scripted."""

import copy
import sys

import pytest
from faults import checks
from faults.plan import Plan
from faults.record import Arrival
from faults.run import run
from msgspec.structs import replace

from midwatch import events as e

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="limits the file size of a running process")

SHORT = {"turns": 60, "people": 8, "strikes": 3, "rate": 0.06, "slack_hang": 1}


async def test_sqlite_keeps_every_promise_and_the_checks_see_each_one_broken(tmp_path):
    """One test, since the doctored records are copies of this run's."""
    record, stored = await run(Plan("sqlite", replicas=1, **SHORT), tmp_path / "run")
    assert_clean(record, stored, "replica: kill", "store: full disk", "replica: freeze")
    for doctor, promise, words in DOCTORINGS:
        forged = copy.deepcopy(record), copied(stored)
        doctor(*forged)
        assert words in "\n".join(checks.check(*forged).get(NAMES[promise], ())), doctor.__name__


async def test_two_replicas_on_postgresql_keep_every_promise(tmp_path):
    record, stored = await run(Plan("postgres", replicas=2, **SHORT), tmp_path / "run")
    assert_clean(record, stored, "replica: kill", "store: database crash", "replica: freeze")


def assert_clean(record, stored, *strikes):
    assert checks.check(record, stored) == {}
    assert [record.struck[it] for it in strikes] == [1, 1, 1]
    assert {"model", "Slack"} <= {kind.partition(":")[0] for kind in record.struck}
    assert any(it.orphaned for it in checks.writes_of(stored))


def copied(stored):
    return type(stored)({id: list(journal) for id, journal in stored.journals.items()}, list(stored.left))


NAMES = {check: name for name, check in checks.CHECKS.items()}
DOCTORINGS = []


def breaks(promise, words):
    return lambda doctor: DOCTORINGS.append((doctor, promise, words)) or doctor


def done(record, stored):
    """A write that went well."""
    fine = (it for it in checks.writes_of(stored) if it.status == "ok")
    return next(it for it in fine if record.arrivals[it.change][0].answer == "ok")


def killed(stored):
    return next(it for it in checks.writes_of(stored) if it.orphaned)


def find(stored, write, kind):
    journal = stored.journals[write.conversation]
    return journal, next(at for at, it in enumerate(journal) if type(it.event) is kind and it.event.id == write.id)


@breaks(checks.lost, "heard 0 times")
def a_message_is_not_in_the_journal(record, stored):
    record.acknowledged["m0n0"] = "talk-1"


@breaks(checks.lost, "answered 2 times")
def a_message_is_answered_twice(record, stored):
    journal = stored.journals["talk-1"]
    journal.append(next(it for it in journal if isinstance(it.event, e.Replied)))


@breaks(checks.twice, "reached the service 2 times")
def a_write_arrives_twice(record, stored):
    record.arrivals[done(record, stored).change] *= 2


@breaks(checks.twice, "the journal has 0 calls")
@breaks(checks.unapproved, "before anyone approved")
def a_write_comes_from_nowhere(record, stored):
    record.arrivals["m0n0a"] = [Arrival(1, "ok")]


@breaks(checks.unapproved, "before anyone approved")
def a_write_overtakes_its_approval(record, stored):
    change = done(record, stored).change
    record.approved[change] = record.arrivals[change][0].at + 1


@breaks(checks.unapproved, "no approval in the journal")
def a_denied_write_begins(record, stored):
    journal, at = find(stored, done(record, stored), e.WaitClosed)
    journal[at] = replace(journal[at], event=replace(journal[at].event, decision="denied"))


@breaks(checks.misreported, "was cut off, and is recorded as failed")
def a_killed_write_is_said_to_have_failed(record, stored):
    journal, at = find(stored, killed(stored), e.CallFinished)
    event = journal[at].event
    journal[at] = replace(journal[at], event=replace(event, outcome=replace(event.outcome, status="failed")))


@breaks(checks.misreported, "is recorded as ok")
def an_unanswered_write_is_said_to_have_worked(record, stored):
    record.arrivals[done(record, stored).change][0].answer = "none"


@breaks(checks.misreported, "nobody was told")
@breaks(checks.undelivered, "was never shown")
def the_replies_of_a_killed_write_reach_nobody(record, stored):
    del record.shown[killed(stored).conversation]


@breaks(checks.not_taken_over, "still with its frozen replica")
def a_takeover_comes_late(record, stored):
    write = killed(stored)
    record.cut.append(("long freeze", write.change, write.ended_at - 31))


@breaks(checks.stuck, "stopped before its step")
def a_journal_ends_within_a_turn(record, stored):
    journal, at = find(stored, done(record, stored), e.CallFinished)
    del journal[at + 1 :]


@breaks(checks.stuck, "still has the approval")
def an_approval_is_never_decided(record, stored):
    journal = stored.journals[done(record, stored).conversation]
    del journal[next(at for at, it in enumerate(journal) if isinstance(it.event, e.WaitOpened)) + 1 :]
