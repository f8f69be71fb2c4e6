"""What a reader learns can be followed by another, without the messages."""

import numpy as np
import pytest

from planish.payloads.formats.sparkplug_wire import Payload
from tests.payloads.harness import Rig


def lesson(rng):
    name, number = (int(each) for each in rng.integers(3, size=2))
    birth = Payload(metrics=[{"name": b"m%d" % number, "alias": 1, "datatype": 10}]).SerializeToString()
    config = {"state_topic": f"room/{number}", "unit_of_measurement": "W"} if number else ""
    return [
        (f"spBv1.0/g/NBIRTH/n{name}", birth),
        (f"spBv1.0/g/DBIRTH/n{name}/d{number}", birth),
        (f"homeassistant/sensor/s{name}/config", config),
        (f"planish/other{name}/prefix", "clean" * number),
        (f"shared/{name}", {"device_id": f"d{number}", "temp": 1}),
    ][rng.integers(5)]


@pytest.mark.parametrize("seed", range(5))
def test_what_was_learnt_rebuilds_the_memory(seed):
    rng, teacher, pupil = np.random.default_rng(seed), Rig(), Rig()
    for _ in range(30):
        teacher.batch([lesson(rng) for _ in range(rng.integers(8))])
        pupil.reader.relearn(teacher.reader.learnt())
        assert pupil.reader.remember() == teacher.reader.remember()
    assert pupil.reader.remember() != Rig().reader.remember()
    teacher.batch([("room/1", 5)])
    assert teacher.reader.learnt() == b""
