"""What can go wrong with a broker, in words that name the cause."""

import enum
import os
import socket
import ssl

from mqtt5 import ConnAckReasonCode

TRY_OLDER_PROTOCOL = 'set broker.protocol = "3.1.1"'

_CHECK_PORT = "check the port and the scheme"
_CHECK_LOGIN = "check broker.username and broker.password"
_ADVICE = {
    "UNSUPPORTED_PROTOCOL_VERSION": f"if it does not speak MQTT 5, {TRY_OLDER_PROTOCOL}",
    "CLIENT_ID_NOT_VALID": "set broker.client_id to one that it accepts",
    "BAD_USER_NAME_OR_PASSWORD": _CHECK_LOGIN,
    "NOT_AUTHORIZED": _CHECK_LOGIN,
    "RETAIN_NOT_SUPPORTED": "set broker.announce = false",
}


class BrokerError(Exception):
    """There is no connection, or no longer. A `lasting` cause needs someone to change a setting."""

    def __init__(self, message: str, lasting: bool = False) -> None:
        super().__init__(message)
        self.lasting = lasting


class HangUp(BrokerError):
    """The connection ended with no reason given."""


def words(code: enum.Enum) -> str:
    return code.name.lower().replace("_", " ")


def refusal(code: int) -> BrokerError:
    reason = ConnAckReasonCode(code)
    message, advice = f"the broker refused the connection: {words(reason)}", _ADVICE.get(reason.name)
    return BrokerError(f"{message}; {advice}", lasting=True) if advice else BrokerError(message)


def no_answer() -> BrokerError:
    return BrokerError(f"the broker did not answer: {_CHECK_PORT}, or broker.cert_file, or {TRY_OLDER_PROTOCOL}")


def hang_up(client_id: str) -> BrokerError:
    return HangUp(f"the connection broke: the broker or network is down, or another client took the id {client_id}")


def network_fault(error: BaseException) -> BrokerError:
    if isinstance(error, ssl.SSLCertVerificationError):
        advice = "check the host name, and broker.ca_file if the broker has its own certificate authority"
        return BrokerError(f"the broker's certificate was rejected: {error.verify_message}; {advice}", lasting=True)
    if isinstance(error, ssl.SSLError):
        if "ALERT" in (error.reason or ""):
            return BrokerError(f"the broker refused TLS ({error.reason}): check broker.cert_file", lasting=True)
        return BrokerError(f"TLS failed ({error.reason or error}): {_CHECK_PORT}")
    if isinstance(error, socket.gaierror):
        return BrokerError(f"the broker's host name was not found: {error.strerror}")
    if isinstance(error, OSError) and error.errno and not isinstance(error, ConnectionResetError):
        return BrokerError(os.strerror(error.errno).lower())
    return no_answer()
