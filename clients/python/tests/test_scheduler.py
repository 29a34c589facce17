import pytest
from grpc import StatusCode

from driver import HANDLER_TIMEOUT, STOP_TIMEOUT, Driver
from kafka_sidecar import Output, Partition, Reject, SidecarError
from kafka_sidecar._core.outbox import ACK_DELAY
from kafka_sidecar._core.scheduler import REMINDER_INTERVAL, TIME_SLICE
from messages import batch, describe, notice, result

FAILURE = RuntimeError("broken")
INVOICE = Output("invoices", b"")


@pytest.fixture
def app():
    return Driver()


def test_partitions_run_side_by_side_and_each_in_order(app):
    app.receive(batch("a", [0, 1]), batch("b", [2], follows=True), batch("c", [9], partition=1))
    assert app.running() == [0, 9]
    app.finish(0)
    assert (app.running(), app.sent()) == ([1, 9], [])
    app.finish(1)
    assert (app.running(), app.sent()) == ([2, 9], ["ack a"])


def test_other_orders_run_a_batch_side_by_side_and_share_acks():
    app = Driver(ordered=False, concurrency=2)
    app.receive(batch("a", range(6)))
    assert app.running() == [0, 1]
    app.finish(1, 0)
    assert (app.running(), app.sent()) == ([2, 3], [])
    app.wait(ACK_DELAY)
    assert app.sent() == ["ack a1 a0"]


def test_a_slow_record_holds_up_neither_earlier_acks_nor_other_partitions_for_long():
    app = Driver(concurrency=1)
    app.receive(batch("a", [0, 1, 2]), batch("b", [9], partition=1))
    app.finish(0)
    app.wait(TIME_SLICE)
    assert app.sent() == ["ack a0"]
    app.finish(1)
    assert app.running() == [9]


def test_a_failure_drops_the_lane_until_it_starts_anew(app):
    app.receive(batch("a", [0, 1, 2]), batch("b", [3], follows=True))
    app.finish(0)
    app.finish(1, outcome=FAILURE)
    app.receive(batch("c", [4], follows=True))
    assert app.sent() == ["ack a0", "nack a1", "release a2 b", "release c"]
    assert app.running() == []
    app.receive(batch("d", [1, 2]))
    assert app.running() == [1]


def test_a_failure_from_before_the_restart_leaves_the_new_lane_alone(app):
    app.receive(batch("a", [0, 1]), batch("b", [0]))
    app.finish(0, outcome=FAILURE)
    app.receive(batch("c", [1], follows=True))
    app.finish(0, 1)
    assert app.sent() == ["nack a0", "release a1", "ack b", "ack c"]


def test_a_failure_leaves_the_other_lanes_of_its_partition_alone(app):
    app.receive(batch("a", [7]), batch("b", [0], lane="replay"))
    app.finish(7, outcome=FAILURE)
    assert app.running() == [0]


@pytest.mark.parametrize(
    ("code", "running", "sent"),
    [(None, [1], []), (StatusCode.FAILED_PRECONDITION, [], ["nack a0", "release a1"])],
)
def test_nothing_passes_a_reject_that_may_be_refused(app, code, running, sent):
    app.receive(batch("a", [0, 1]))
    app.finish(0, outcome=Reject("no such item"))
    answer = result(app.last_id(), code=code)
    assert (app.running(), app.sent()) == ([], ["reject a0"])
    app.receive(answer)
    assert (app.running(), app.sent()) == (running, sent)


def test_refused_outputs_fail_only_the_record_that_they_belong_to(app):
    app.receive(batch("a", [0, 1, 2, 3]))
    app.finish(0)
    app.finish(1, 2, 3, outcome=INVOICE)
    for code in StatusCode.PERMISSION_DENIED, None, StatusCode.PERMISSION_DENIED:
        app.receive(result(app.last_id(), code=code))
    assert app.sent() == [
        "ack_and_publish a",
        "ack a0",
        "ack_and_publish a1",
        "ack_and_publish a2",
        "nack a2",
        "release a3",
    ]


@pytest.mark.parametrize(
    ("refusal", "spends_attempt"),
    [
        ({"code": StatusCode.INVALID_ARGUMENT}, True),
        ({"code": StatusCode.UNAVAILABLE}, False),
        ({"code": StatusCode.UNIMPLEMENTED}, False),
        ({"not_accepted": ["a"]}, True),
    ],
)
def test_outputs_that_are_not_written_fail_their_record(app, refusal, spends_attempt):
    app.receive(batch("a", [0]))
    app.finish(0, outcome=INVOICE)
    app.receive(result(app.last_id(), **refusal))
    assert app.requests[-1].nack.unavailable != spends_attempt
    assert app.sent() == ["ack_and_publish a", "nack a"]


def test_a_refused_ack_ends_the_run(app):
    app.receive(result(code=StatusCode.INVALID_ARGUMENT))
    assert isinstance(app.scheduler.error, SidecarError)


def test_all_that_is_held_is_extended_in_time(app):
    app.receive(batch("a", [0]), batch("b", [1], follows=True))
    app.wait(10)
    app.finish(0)
    app.wait(10)
    app.finish(1)
    app.wait(10)
    assert list(map(describe, app.requests)) == ["extend a b", "ack a", "extend b", "ack b"]


def test_records_that_cannot_be_extended_are_not_begun(app):
    app.receive(batch("a", [0, 1]), result(not_accepted=["a"]))
    app.finish(0)
    assert (app.running(), app.sent()) == ([], ["ack a0", "release a1"])


def test_revoking_finishes_the_running_record_and_then_releases_the_rest(app):
    app.receive(batch("a", [0, 1]), batch("b", [2], follows=True), batch("c", [8, 9], partition=1))
    app.receive(notice("revoking"))
    assert app.sent() == []
    app.finish(0, 8)
    assert (app.running(), app.sent()) == ([9], ["ack a0", "release a1 b"])


def test_a_handler_that_outlives_its_partition_holds_it_up_and_is_reported(app, caplog):
    app.receive(batch("a", [5]), notice("revoked"), batch("b", [0], lane="next"))
    assert len(app.cancelled) == 1
    app.wait(REMINDER_INTERVAL - 1)
    assert (app.running(), caplog.messages) == ([5], [])
    app.wait(1)
    assert "offset 5 attempt 0> still runs" in caplog.text
    app.finish(5)
    assert (app.running(), app.sent()) == ([0], ["release a"])


def test_a_batch_does_not_overtake_one_that_a_revoke_gave_back(app):
    app.receive(batch("a", [0], lane="redrive"), notice("revoked"))
    app.finish(0)
    app.receive(batch("b", [1], lane="redrive", follows=True))
    assert (app.running(), app.sent()) == ([], ["release a", "release b"])


def test_revoked_partitions_leave_nothing_behind(app):
    app.receive(batch("a", [0]))
    app.finish(0)
    app.receive(notice("revoked"))
    assert not app.scheduler._named_lanes
    assert not app.scheduler._lanes


def test_a_handler_that_times_out_fails_its_record_and_keeps_its_key():
    app = Driver(ordered=False)
    app.receive(batch("a", [0], key=b"k"))
    app.wait(HANDLER_TIMEOUT - 1)
    assert app.sent() == []
    app.wait(1)
    assert (app.sent(), len(app.cancelled)) == (["nack a"], 1)
    app.receive(batch("b", [1], key=b"k"), batch("c", [2], key=b"other"))
    assert app.running() == [0, 2]
    app.finish(0)
    assert (app.running(), app.sent()) == ([1, 2], [])


def test_a_stop_waits_for_running_handlers_and_their_results(app):
    app.receive(batch("a", [0, 1]))
    app.scheduler.stop(app.now)
    app.receive(batch("b", [9], partition=1))
    app.finish(0, outcome=INVOICE)
    assert (app.running(), app.scheduler.settled) == ([], False)
    app.receive(result(app.last_id()))
    assert (app.running(), app.scheduler.settled) == ([], True)


def test_a_stop_gives_up_in_the_end_and_is_still_clean(app):
    app.receive(batch("a", [0]), batch("b", [9], partition=1))
    app.finish(9, outcome=Reject())
    app.scheduler.stop(app.now)
    app.wait(STOP_TIMEOUT - 1)
    assert not app.scheduler.settled
    app.wait(1)
    assert app.scheduler.settled
    app.receive(result(app.last_id(), code=StatusCode.FAILED_PRECONDITION))
    assert (app.sent(), app.scheduler.error) == (["reject b", "release a"], None)


def test_a_lost_connection_keeps_the_verdict_of_the_running_record(app):
    app.receive(batch("a", [0, 1]))
    app.scheduler.disconnected()
    app.finish(0)
    app.requests.clear()
    app.outbox.rewind()
    app.step()
    assert (app.running(), app.sent()) == ([], ["ack a0"])


def test_a_result_that_is_no_output_ends_the_run_and_spends_no_attempt(app):
    app.receive(batch("a", [0, 1]))
    app.finish(0)
    app.finish(1, outcome=False)
    assert "the handler returned bool" in str(app.scheduler.error)
    assert app.sent() == ["ack a0"]


def test_system_exit_ends_the_run_and_fails_its_record(app):
    app.receive(batch("a", [0]))
    app.finish(0, outcome=SystemExit(3))
    assert (app.scheduler.error.code, app.sent()) == (3, ["nack a"])


def test_records_wait_for_on_assigned():
    assigned = []
    app = Driver(on_assigned=assigned.extend)
    app.receive(notice("assigned"), batch("a", [0]))
    assert app.running() == []
    app.finish_callback()
    assert (assigned, app.running()) == ([Partition("orders", 0, 0)], [0])


def test_a_callback_that_raises_ends_the_run():
    def fail(_partitions, lost):
        raise ValueError(f"lost: {lost}")

    app = Driver(on_revoked=fail)
    app.receive(notice("revoked", lost=True), batch("a", [0], partition=1))
    app.finish_callback()
    assert (str(app.scheduler.error), app.running()) == ("lost: True", [])


def test_batches_without_a_lane_do_not_take_each_other_back(app):
    app.receive(batch("a", [0, 1], lane=""), batch("b", [2], lane=""))
    app.finish(0, 1, 2)
    assert app.sent() == ["ack a", "ack b"]


def test_nothing_passes_a_reject_that_came_too_late(app):
    app.receive(batch("a", [0, 1]))
    app.finish(0, outcome=Reject())
    app.receive(result(app.last_id(), not_accepted=["a0"], cause="CAUSE_EXPIRED"))
    assert (app.running(), app.sent()) == ([], ["reject a0", "nack a0", "release a1"])


def test_a_batch_that_came_too_late_is_not_sent_record_by_record(app):
    app.receive(batch("a", [0, 1]))
    app.finish(0, 1, outcome=INVOICE)
    app.receive(result(app.last_id(), not_accepted=["a"], cause="CAUSE_EXPIRED"))
    assert app.sent() == ["ack_and_publish a", "nack a"]


def test_a_handler_of_an_earlier_assignment_keeps_its_key():
    app = Driver(ordered=False)
    app.receive(batch("a", [5], key=b"k"), notice("assigned"))
    app.receive(batch("b", [1], key=b"k"), batch("c", [2], key=b"other"))
    assert app.running() == [2, 5]
    app.finish(5)
    assert app.running() == [1, 2]


def test_on_assigned_waits_for_the_handlers_of_its_partitions():
    app = Driver(on_assigned=print)
    app.receive(batch("a", [5]), batch("b", [9], partition=1), notice("assigned"))
    assert app.callbacks == []
    app.finish(5)
    assert len(app.callbacks) == 1
