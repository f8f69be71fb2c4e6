"""Which messages of a new connection the journal already holds. Each letter is a payload on one topic."""

import io
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from planish.state.journal import Progress, Receipt
from planish.state.receipts import Receipts, digests
from planish.state.repeats import Delivery, Repeats


def stored(payloads, acknowledged, first_id=100, marks=False):
    """Receipts of which the first few were acknowledged, none with proof."""
    ids = [(first_id - 1 + place) % 65535 + 1 for place in range(len(payloads))]
    receipt = Receipt(ids, list(digests(["a"] * len(payloads), map(str.encode, payloads))))
    receipts = Receipts(io.BytesIO(), Progress(len(payloads), marks_duplicates=marks), [receipt], [])
    receipts.acknowledge(acknowledged)
    return receipts


def messages(payloads, first_id, is_duplicate):
    ids = ((first_id - 1 + place) % 65535 + 1 for place in range(len(payloads)))
    return [
        Delivery(number, "a", payload.encode(), is_duplicate) for number, payload in zip(ids, payloads, strict=True)
    ]


def new_among(receipts, opening, later=(), is_mqtt5=True):
    """A capital letter is a payload with a timestamp."""
    receipts.connected(True)
    repeats = Repeats(receipts, lambda _, payload: payload.isupper(), is_mqtt5)
    if repeats:
        repeats.study(opening)
    new = "".join(one.payload.decode() for one in (*opening, *later) if repeats.take(one) is None)
    repeats.save()
    return new


@given(st.text("ccab", min_size=1, max_size=12), st.text("ccab", max_size=6), st.text("cc", min_size=1), st.data())
def test_a_broker_that_keeps_to_the_standard_is_never_misjudged(journalled, unseen, queued, data):
    acknowledged = data.draw(st.integers(0, len(journalled)))
    read, first_id = data.draw(st.integers(0, acknowledged)), data.draw(st.sampled_from([1, 100, 65533]))
    again = messages(journalled[read:] + unseen, first_id + read, True)
    rest = messages(queued, first_id + len(journalled + unseen), False)
    assert new_among(stored(journalled, acknowledged, first_id, marks=True), again + rest) == unseen + queued


@pytest.mark.parametrize(
    ("journalled", "acknowledged", "again", "new"),
    [
        ("cccc", 4, "cccccc", "cc"),
        ("cacb", 2, "cbcd", "cd"),  # the first two acknowledgements arrived
        ("acbc", 4, "bccd", "cd"),
        ("acbc", 4, "cdce", "cdce"),  # all did
        ("ab", 2, "b", ""),
        ("abc", 3, "dbc", "dbc"),  # all did, or the repeats would have come first
        ("abc", 3, "bacd", "bacd"),
        ("abcd", 3, "dbc", "bc"),
        ("abcdefgh", 8, "hgxfedcba", "x"),  # too many for chance, whatever the order
    ],
)
def test_duplicates_under_new_ids(journalled, acknowledged, again, new):
    opening = messages(again, 1, True) + messages("c", 1 + len(again), False)
    assert new_among(stored(journalled, acknowledged), opening) == new + "c"


def test_a_message_that_is_never_journalled_does_not_upset_the_order():
    (receipts := stored("ab", 2)).connected(True)
    opening = [Delivery(1, "smooth/a", b"1", True), *messages("ab", 2, True)]
    (repeats := Repeats(receipts, lambda *_: False, True)).study(opening, {"smooth/a"})
    assert None not in map(repeats.take, opening[1:])


@pytest.mark.parametrize("first_id", [1, 100, 105])
@pytest.mark.parametrize(("journalled", "acknowledged"), [("abccd", 0), ("abccd", 3), ("abccd", 5), ("vwxyZ", 5)])
def test_repeats_with_no_mark_in_any_order(journalled, acknowledged, first_id):
    again = "".join(random.Random(1).sample(journalled, 5))
    assert new_among(stored(journalled, acknowledged), messages(again + "ce", first_id, False)) == "ce"


def test_with_no_mark_one_message_is_a_repeat_only_if_it_is_stamped_or_was_never_acknowledged():
    assert new_among(stored("c", 1), messages("c", 1, False)) == "c"
    assert new_among(stored("c", 0), messages("c", 1, False)) == ""
    assert new_among(stored("C", 1), messages("C", 1, False)) == ""


@pytest.mark.parametrize("acknowledged", [0, 2])
def test_repeats_that_come_late_are_awaited_across_connections(acknowledged):
    receipts = stored("cc", acknowledged)
    assert new_among(receipts, messages("ccd", 102, False), is_mqtt5=False) == "ccd"
    assert new_among(receipts, messages("c", 105, False), messages("ccc", 100, True), is_mqtt5=False) == "cc"
    assert receipts.awaited == []


def test_nothing_is_awaited_from_a_broker_that_lost_the_session():
    (receipts := stored("ab", 0)).connected(False)
    assert (receipts.awaited, list(receipts.unconfirmed)) == ([], [])


def test_a_late_brokers_other_duplicates_do_not_end_the_wait_for_those_in_doubt():
    unseen, late = messages("cc", 105, True), messages("abdce", 100, True)
    assert new_among(stored("abdce", 3), unseen, late, is_mqtt5=False) == "cc"


@pytest.mark.parametrize(("payloads", "is_duplicate"), [("X", False), ("X", True), ("xyz", False), ("xyz", True)])
@pytest.mark.parametrize("is_mqtt5", [True, False])
def test_a_payload_proves_nothing_against_a_receipt_that_left_it_out(payloads, is_duplicate, is_mqtt5):
    never_seen = messages(payloads, 101, is_duplicate)
    assert new_among(stored([""], 1), never_seen, is_mqtt5=is_mqtt5) == payloads


@pytest.mark.parametrize("first_id", [1, 100])
def test_a_receipt_that_left_the_payload_out_still_knows_its_repeat(first_id):
    assert new_among(stored([""], 1), messages("X", first_id, True) + messages("Y", first_id + 1, False)) == "Y"


@pytest.mark.parametrize("is_duplicate", [False, True])
@pytest.mark.parametrize("is_mqtt5", [True, False])
def test_steady_sensors_are_not_taken_for_repeats_when_the_packet_ids_carry_on(is_duplicate, is_mqtt5):
    """The acknowledgements did arrive, and each sensor's next reading is the same as its last."""
    topics, payloads = ["temperature", "humidity", "pressure"], [b"20.1", b"55", b"1013"]
    receipts = Receipts(io.BytesIO(), Progress(3), [Receipt([100, 101, 102], list(digests(topics, payloads)))], [])
    receipts.acknowledge(3)
    opening = list(map(Delivery, [103, 104, 105], topics, payloads, [is_duplicate] * 3))
    assert new_among(receipts, opening, is_mqtt5=is_mqtt5) == "20.1" + "55" + "1013"


def test_a_digest_knows_where_the_topic_ends():
    assert len(set(digests(["s/1", "s/11", "s/112"], [b"12", b"2", b""]))) == 3
