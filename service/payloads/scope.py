"""Whom a message concerns, for engines that share the topics among them."""

import re

from .declarations import convention
from .formats import sparkplug
from .interpreter import Interpreter
from .message import Message
from .selection import WHY, Selector
from .topics import has_wildcard
from .vocabulary import VOCABULARY

# By a topic's last level: words of which a payload needs one to tell that a device is gone, or back.
_PRESENCE = {
    level: re.compile("|".join(map(re.escape, {*words, "online", "true", "false"})).encode(), re.IGNORECASE)
    for level, words in VOCABULARY.offline.items()
}


def device_above(topic: str) -> str:
    """Whose last will the topic could be, or ""."""
    parent, _, last = topic.rpartition("/")
    return parent if last.lower() in _PRESENCE else ""


class Scope:
    def __init__(self, interpreter: Interpreter) -> None:
        self._interpreter, self._has_new_filters = interpreter, False

    def selector(self, topic: str) -> Selector:
        """Raises a Refusal."""
        return self._interpreter.selector(topic)[0]

    def read(self, topic: str, payload: bytes) -> Message:
        """Only a description is remembered. Raises a Refusal."""
        interpreter = self._interpreter
        message = interpreter.interpret(topic, payload, 0, interpreter.selector(topic), learn=bool(convention(topic)))
        interpreter.learnt()  # nobody else fetches the news, which would pile up
        self._has_new_filters |= any(map(has_wildcard, message.redescribed))
        return message

    def filter_for(self, topic: str) -> str:
        return self._interpreter.entities.filter_for(topic)

    def has_new_filters(self) -> bool:
        """Whether `filter_for` may have changed since the last call."""
        answer, self._has_new_filters = self._has_new_filters, False
        return answer

    def may_concern_others(self, topic: str) -> bool:
        return bool(device_above(topic) or topic.endswith("/prefix") or convention(topic))

    def concerns_others(self, topic: str, payload: bytes) -> bool:
        """It describes other topics, or tells that their device is gone or back."""
        words = _PRESENCE.get(topic.rpartition("/")[2].lower())
        if not (words.search(payload) if words else self.may_concern_others(topic)) or sparkplug.address(topic):
            return False
        try:
            message = self.read(topic, payload)
        except Exception:  # the engine that the topic belongs to meets the same fault, and reports it
            return False
        return bool(message.gone or message.back or message.purpose not in ("", WHY["output"]))
