import pytest
from pydantic import ValidationError

from planish.options import describe
from planish.transport.faults import BrokerError
from planish.transport.settings import BrokerSettings


@pytest.mark.parametrize(("typed", "password"), [("s%40cret", "s@cret"), ("s/cr@t#?:", "s/cr@t#?:")])
def test_a_login_is_taken_out_of_the_url(typed, password):
    settings = BrokerSettings(url=f"wss://me:{typed}@broker/mqtt?token=hidden")
    assert (settings.username, settings.read_password()) == ("me", password)
    assert (settings.address, settings.port) == ("wss://broker", 443)
    assert not any(secret in repr(settings) for secret in (typed, password, "hidden"))


def test_a_bare_host_means_plain_mqtt():
    assert BrokerSettings(url="broker:1884").address == "mqtt://broker:1884"


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"url": "mqqt://me:secret@broker"}, "did you mean 'mqtt'"),
        ({"url": "mqtt://me:secret"}, "needs a host and"),
        ({"url": "mqtt://broker", "ca_file": __file__}, "mqtts://"),
        ({"password": "secret", "password_file": __file__}, "not both"),
        ({"client_id": "a/#"}, "client_id"),
    ],
)
def test_impossible_settings_are_refused_without_repeating_a_secret(given, message):
    with pytest.raises(ValidationError) as refusal:
        BrokerSettings(**given)
    assert message in describe(refusal.value)
    assert "secret" not in str(refusal.value)


def test_an_at_sign_in_a_websocket_path_is_no_login():
    settings = BrokerSettings(url="wss://host:8/mqtt?user=me@example.org&token=secret")
    assert (settings.address, settings.username, settings.read_password()) == ("wss://host:8", None, None)


def test_a_password_file_that_cannot_be_read_is_named(tmp_path):
    (path := tmp_path / "password").touch()
    settings = BrokerSettings(password_file=path)
    path.unlink()
    with pytest.raises(BrokerError, match="password_file"):
        settings.read_password()
