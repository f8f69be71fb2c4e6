"""The life of a connection, as one table."""

from enum import Enum, auto


class State(Enum):
    CONNECTING = auto()
    OPEN = auto()
    OVERRUN = auto()  # a QoS 1 message was left at the broker, and no later one may overtake it
    CLOSING = auto()  # nothing may follow our goodbye
    ABANDONING = auto()  # closing after an overrun
    CLOSED = auto()


class Event(Enum):
    ACCEPTED = auto()
    OVERFLOWED = auto()
    SAID_GOODBYE = auto()
    ENDED = auto()


# An event that a state does not list changes nothing.
TRANSITIONS: dict[State, dict[Event, State]] = {
    State.CONNECTING: {Event.ACCEPTED: State.OPEN, Event.ENDED: State.CLOSED},
    State.OPEN: {Event.OVERFLOWED: State.OVERRUN, Event.SAID_GOODBYE: State.CLOSING, Event.ENDED: State.CLOSED},
    State.OVERRUN: {Event.SAID_GOODBYE: State.ABANDONING, Event.ENDED: State.CLOSED},
    State.CLOSING: {Event.OVERFLOWED: State.ABANDONING, Event.ENDED: State.CLOSED},
    State.ABANDONING: {Event.ENDED: State.CLOSED},
    State.CLOSED: {},
}

MAY_RECEIVE = State.OPEN, State.CLOSING
MAY_SEND = State.OPEN, State.OVERRUN
