"""What the documents and sources of other brokers say that they do, played by a scripted one."""

import json
import time
from itertools import count

import mqtt5
import pytest
from mqtt5 import ConnAckReasonCode, DisconnectReasonCode, PubAckReasonCode, SubAckReasonCode

from tests.delivery.rig import NO_TIMERS, get, metric
from tests.delivery.scripted import ScriptedBroker
from tests.home.rig import forget
from tests.servers import Daemon, wait_until

INPUT = "--topic", "in/#"
NOTICES = "/api/notices"


class Aws(ScriptedBroker):
    marks_duplicates = keeps_ids = keeps_order = False

    def grant(self, filters):
        return None if len(filters) > 8 or any(text.startswith("$") for text in filters) else super().grant(filters)

    def judge(self, message):
        too_deep = message.topic.count("/") > 7
        return mqtt5.DisconnectPacket(reason_code=DisconnectReasonCode.TOPIC_NAME_INVALID) if too_deep else {}


class HiveMq(ScriptedBroker):
    def next_id(self):
        return next(number for number in count(1) if number not in {one[0] for one in self.unacknowledged})


class Emqx(ScriptedBroker):
    keeps_order = False

    def grant(self, filters):
        denied, granted = SubAckReasonCode.NOT_AUTHORIZED, SubAckReasonCode.GRANTED_QOS_AT_LEAST_ONCE
        return {"reason_codes": [denied if text == "#" or text.startswith("$SYS") else granted for text in filters]}


class Narrow(ScriptedBroker):
    def grant(self, filters):
        denied, granted = SubAckReasonCode.NOT_AUTHORIZED, SubAckReasonCode.GRANTED_QOS_AT_LEAST_ONCE
        return {"reason_codes": [granted if text == "zigbee2mqtt/+" else denied for text in filters]}


class Azure(ScriptedBroker):
    def greet(self, hello):
        refusal = {"reason_code": ConnAckReasonCode.IMPLEMENTATION_SPECIFIC_ERROR}
        return refusal if hello.will else {"session_expiry_interval": 3600, "retain_available": False}


@pytest.mark.parametrize("kind", [Aws, HiveMq, Emqx])
def test_messages_whose_acknowledgements_were_lost_count_once(tmp_path, kind):
    with kind() as broker, Daemon(tmp_path, broker.url, *INPUT, config=NO_TIMERS) as daemon:
        sent = [5, 1, 5]
        broker.feed("in/a", *sent)
        for values in ([5, 2, 5, 3, 5], [6, 5, 7]):
            wait_until(lambda: not broker.unacknowledged)
            time.sleep(0.1)  # for the answer to the ping that follows
            broker.reads_acknowledgements = False
            broker.feed("in/a", *values)
            wait_until(lambda values=values: broker.ignored == len(values))
            daemon.kill()
            broker.feed("in/a", 5)
            daemon.start()
            sent += [*values, 5]
        broker.feed("in/a", -1)
        wait_until(lambda: broker.raws("in/a")[-1] == -1)
        assert broker.raws("in/a") == [*sent, -1]


def test_the_limits_of_aws_on_filters_and_topics(tmp_path):
    topics = [part for number in range(20) for part in ("--topic", f"in/{number}/#")]
    with Aws() as broker, Daemon(tmp_path, broker.url, *topics, config=NO_TIMERS) as daemon:
        assert {f"in/{number}/#" for number in range(20)} <= set(broker.filters)
        broker.feed("in/1/a/b/c/d", 1, 2)  # its output has 7 levels, and its availability 9
        broker.feed("in/2/a", 1, 2)
        daemon.wait_for_log("publish_denied 'planish/availability/smooth/in/1/a/b/c/d'")
        assert "topic name invalid" in daemon.log
        assert sorted(broker.raws("in/1/a/b/c/d", 2)) == sorted(broker.raws("in/2/a", 2)) == [1, 2]
        assert "take" not in daemon.log


def test_emqx_denying_every_topic_says_what_to_change(tmp_path):
    with Emqx() as broker, Daemon(tmp_path, broker.url, wait=False) as daemon:
        daemon.wait_for_log(
            "subscription_denied '#': the broker refused it: not authorized; name your topics with --topic"
        )
        wait_until(lambda: "denied the subscription to #" in get(daemon, "/readyz")[1])


def test_a_denied_filter_is_asked_for_again_without_a_new_connection(tmp_path):
    with Narrow() as broker, Daemon(tmp_path, broker.url, *INPUT, config="broker.keep_alive = 2", wait=False) as daemon:
        daemon.wait_for_log("subscription_denied 'in/#'")
        broker.grant = super(Narrow, broker).grant
        daemon.wait_until_ready()
        assert len(broker.hellos) == 1
        assert "subscription_denied" not in get(daemon, NOTICES)[1]


def test_notices_of_a_filter_go_with_it(tmp_path):
    config = 'topics = ["{}"]\nbroker.silence_warning = 0.1'
    with Narrow() as broker, Daemon(tmp_path, broker.url, config=config.format("in/#"), wait=False) as daemon:
        daemon.wait_for_log("subscription_denied 'in/#'")
        daemon.wait_for_log("silent_subscription 'in/#'")
        assert "in/#" in get(daemon, NOTICES)[1]
        daemon.config.write_text(config.format("zigbee2mqtt/+"))
        daemon.wait_until_ready()
        assert "in/#" not in get(daemon, NOTICES)[1]


def test_denied_descriptions_do_not_stop_the_daemon_or_forget(tmp_path):
    with Narrow() as broker, Daemon(tmp_path, broker.url, "--topic", "zigbee2mqtt/+", "--home-assistant") as daemon:
        assert "subscription_denied 'zigbee2mqtt/bridge/devices'" in daemon.log
        assert get(daemon, "/readyz")[0] == 200
        broker.feed("zigbee2mqtt/attic", '{"temperature": 20.5}')
        broker.raws("zigbee2mqtt/attic/temperature", 1)
        daemon.stop()
        forgotten = forget(daemon, broker, "#")
        assert forgotten.stdout.split() == ["smooth/zigbee2mqtt/attic/temperature"]
        assert "denied the subscription to planish/#" in forgotten.stderr


def test_azure_refusing_a_will_and_shortening_the_session(tmp_path):
    with Azure() as broker, Daemon(tmp_path, broker.url, *INPUT) as daemon:
        broker.feed("in/a", 1)
        assert broker.raws("in/a", 1) == [1]
        assert not any(message.retain for message in broker.published)
        assert "refuses a last will" in daemon.log
        assert "keeps our session for only 3600 s" in daemon.log


def test_outputs_past_a_quota_are_sent_again_and_the_lag_is_named(tmp_path):
    class Metered(ScriptedBroker):
        allowed = 10

        def judge(self, message):
            self.allowed -= 1
            return {} if self.allowed >= 0 else {"reason_code": PubAckReasonCode.QUOTA_EXCEEDED, "reason_str": "plan S"}

    config = f'{NO_TIMERS}[broker]\nlag_warning = "1s"'
    with Metered() as broker, Daemon(tmp_path, broker.url, *INPUT, config=config) as daemon:
        broker.feed("in/a", *range(50))
        daemon.wait_for_log("behind the input: the broker puts them off: quota exceeded (plan S)")
        assert get(daemon, "/readyz")[0] == 503
        assert metric(daemon, "planish_lag_seconds") >= 1
        broker.allowed = 1000
        assert broker.raws("in/a", 50) == list(range(50))
        assert json.loads([one for one in broker.published if one.topic == "smooth/in/a"][-1].payload)["seq"] == 50
        wait_until(lambda: get(daemon, "/readyz")[0] == 200)
        assert "publish_denied" not in daemon.log


def test_a_quota_on_one_topic_starves_no_other(tmp_path):
    class Picky(ScriptedBroker):
        def judge(self, message):
            return {"reason_code": PubAckReasonCode.QUOTA_EXCEEDED} if message.topic == "smooth/in/full" else {}

    with Picky() as broker, Daemon(tmp_path, broker.url, *INPUT, config=NO_TIMERS) as daemon:
        broker.feed("in/full", 1, 2, 3)
        broker.feed("in/a", *range(40))
        daemon.wait_for_log("publish_denied 'smooth/in/full': an output was refused: quota exceeded")
        assert broker.raws("in/a", 40) == list(range(40))


class Failing(ScriptedBroker):
    """It fails on the topics that start with `failing`."""

    failing, failures = (), 0

    def judge(self, message):
        if not message.topic.startswith(self.failing):
            return {}
        self.failures += 1
        return {"reason_code": PubAckReasonCode.IMPLEMENTATION_SPECIFIC_ERROR}


def test_a_broker_that_fails_on_everything_for_a_few_seconds_loses_no_output(tmp_path):
    with Failing() as broker, Daemon(tmp_path, broker.url, *INPUT, config=NO_TIMERS) as daemon:
        wait_until(lambda: len(broker.published) == 2)
        broker.failing = ""
        broker.feed("in/a", 1, 2, 3)
        time.sleep(4)
        broker.failing = ()
        assert broker.raws("in/a", 3, timeout=10) == [1, 2, 3]
        assert "publish_denied" not in daemon.log


def test_a_topic_that_was_given_up_on_resumes_as_soon_as_the_broker_takes_it(tmp_path):
    with Failing() as broker, Daemon(tmp_path, broker.url, *INPUT, config=NO_TIMERS) as daemon:
        broker.failing = "smooth/in/full"
        for value in range(20):
            broker.feed("in/full", value)
            broker.feed("in/a", value)
        assert broker.raws("in/a", 20) == list(range(20))
        wait_until(lambda: metric(daemon, "publish_denied") == 20)
        broker.failing = ()
        broker.feed("in/full", 20)
        assert broker.raws("in/full", 1, timeout=10) == [20]


def test_an_output_that_is_never_answered_starves_no_other(tmp_path):
    class Mute(ScriptedBroker):
        def greet(self, hello):
            return {"receive_max": 10}

        def judge(self, message):
            return None if message.topic == "smooth/in/denied" else {}

    with Mute() as broker, Daemon(tmp_path, broker.url, *INPUT, config=f"broker.keep_alive = 1\n{NO_TIMERS}") as daemon:
        broker.feed("in/denied", 1)
        broker.feed("in/a", *range(40))
        assert broker.raws("in/a", 40, timeout=20) == list(range(40))
        assert "publish_denied 'smooth/in/denied': an output was refused: the broker does not answer it" in daemon.log


def test_a_window_too_small_for_the_round_trip_is_named(tmp_path):
    class Distant(ScriptedBroker):
        def greet(self, hello):
            return {"receive_max": 2}

        def judge(self, message):
            time.sleep(0.01)
            return {}

    config = f'{NO_TIMERS}[broker]\nlag_warning = "1s"'
    with Distant() as broker, Daemon(tmp_path, broker.url, *INPUT, config=config) as daemon:
        broker.feed("in/a", *range(600))
        daemon.wait_for_log("only 2 may await the broker's answer")
        assert "max_inflight_messages), or set output.qos = 0" in daemon.log


@pytest.mark.parametrize(
    ("terms", "words"),
    [
        ({"reason_code": ConnAckReasonCode.BANNED, "reason_str": "too\nnoisy"}, "banned (too\\nnoisy); have the ban"),
        (
            {"reason_code": ConnAckReasonCode.SERVER_MOVED, "server_reference": "new.example:1883"},
            "server moved, and it points to new.example:1883; change broker.url",
        ),
    ],
)
def test_a_refusal_for_good_ends_the_daemon_with_the_brokers_own_words(tmp_path, terms, words):
    class Closed(ScriptedBroker):
        def greet(self, hello):
            return terms

    with Closed() as broker, Daemon(tmp_path, broker.url, wait=False) as daemon:
        assert daemon.process.wait(60) == 1
        assert words in daemon.log
        assert len(broker.hellos) == 1
