from kafka_sidecar import _api as api
from kafka_sidecar._core.outbox import CONFIRM_EVERY, MAX_IDS, Outbox
from messages import describe


def taken(outbox):
    return [describe(request) for request in outbox.take(0)]


def test_a_release_never_overtakes_an_ack():
    outbox = Outbox()
    outbox.ack(["a"])
    outbox.release(["b"])
    assert list(map(describe, outbox.take(0, hold_acks=True))) == ["ack a", "release b"]


def test_a_result_confirms_earlier_verdicts_but_for_those_that_it_may_overtake():
    outbox = Outbox()
    outbox.ack(["a"])
    outbox.send(api.ConsumeRequest(ack_and_publish={"ack_ids": ["b"]}), want_result=True)
    reject = outbox.send(api.ConsumeRequest(reject={"ack_ids": ["c"]}), want_result=True)
    outbox.ack(["d"])
    outbox.extend(["e"])
    outbox.release(["f"])
    outbox.take(0)
    outbox.confirm(reject)
    outbox.rewind()
    assert taken(outbox) == ["ack_and_publish b", "ack d"]


def test_the_end_of_a_connection_confirms_only_what_it_was_given():
    outbox = Outbox()
    outbox.ack(["a"])
    outbox.take(0)
    last = outbox.last_number
    outbox.ack(["b"])
    outbox.take(0)
    outbox.confirm_through(last)
    outbox.rewind()
    assert taken(outbox) == ["ack b"]


def test_plain_acks_are_not_kept_for_ever():
    outbox = Outbox()
    for number in range(3 * CONFIRM_EVERY + 1):
        outbox.ack([str(number)])
        [request] = outbox.take(0)
        if request.verdict_id:
            outbox.confirm(request.verdict_id)
    outbox.rewind()
    assert taken(outbox) == [f"ack {3 * CONFIRM_EVERY}"]


def test_long_lists_of_ids_are_split():
    outbox, ids = Outbox(), [str(number) for number in range(MAX_IDS + 1)]
    outbox.ack(ids)
    assert [list(request.ack.ack_ids) for request in outbox.take(0)] == [ids[:-1], ids[-1:]]
