from itertools import product

from hypothesis import given
from hypothesis import strategies as st

from planish.payloads.topics import matches
from planish.transport.subscriptions import Subscriptions, disjoint

TOPICS = ["/".join(levels) for depth in (1, 2, 3, 4) for levels in product(["a", "b", "$c", ""], repeat=depth)]

filters = st.builds(
    lambda levels, tail: "/".join(levels + tail),
    st.lists(st.sampled_from(["a", "b", "$c", "+", ""]), max_size=3),
    st.sampled_from([["a"], ["+"], ["#"]]),
)


@given(st.lists(filters, min_size=1, max_size=5))
def test_each_wanted_topic_comes_once_and_no_other_is_let_through(wanted):
    subscriptions = Subscriptions(wanted, "smooth", also="other")
    unwanted = subscriptions.unwanted(TOPICS)
    for topic in TOPICS:
        if any(matches(text, topic) for text in wanted):
            assert sum(matches(text, topic) for text in subscriptions.requested) == 1
            assert topic not in unwanted
        else:
            assert topic in unwanted


def test_filters_are_widened_only_where_they_overlap():
    assert disjoint(["a/+/t", "b/#", "b/c", "a/x/+", "c/+", "c/+/d"]) == ["b/#", "a/+/+", "c/+", "c/+/d"]
