"""A number or an epoch time reads the same in a file as in a message."""

import pytest

from planish.files.hints import Hints
from planish.files.recording import open_recording
from tests.payloads.harness import Rig


@pytest.mark.parametrize(
    ("texts", "values"),
    [
        (["21.5", "-3", "+.5", "2.1E+1", "1.234"], [21.5, -3, 0.5, 21, 1.234]),
        (["21,5", "\N{MINUS SIGN}3,25", "0,125"], [21.5, -3.25, 0.125]),
        (["1,234.5", "1,234,567"], [1234.5, 1234567]),
        (["1.234,5", "1.234.567"], [1234.5, 1234567]),
        (["1 234,5", "1\N{NO-BREAK SPACE}234", "12\N{NARROW NO-BREAK SPACE}345,25"], [1234.5, 1234, 12345.25]),
        (["1'234.5", "1\N{RIGHT SINGLE QUOTATION MARK}234"], [1234.5, 1234]),
        (["950 W", "900W", "1.2 kW", "1 300 W", "500 mW", "7"], [950, 900, 1200, 1300, 0.5, 7]),
        (["1.2 kW", "1.1 kW", "950 W"], [1.2, 1.1, 0.95]),
        (["1013 hPa", "1012 hPa", "101.1 kPa"], [1013, 1012, 1011]),
        (["45%", "46 %"], [45, 46]),
    ],
)
def test_numbers(source, texts, values):
    source.write_text("time;level\n" + "".join(f"{row};{text}\n" for row, text in enumerate(texts)), "utf-8")
    with open_recording(source, Hints(), lambda *_: None) as recording:
        assert next(recording.rows.chunks())[recording.keys[0]].to_list() == pytest.approx(values)
    assert [row.value for row in Rig().batch([("level", text) for text in texts])] == pytest.approx(values)


@pytest.mark.parametrize("ticks", [1, 10**3, 10**6, 10**9])
@pytest.mark.parametrize(
    ("seconds", "is_epoch"), [(946_000_000, False), (946_684_800, True), (4_102_444_000, True), (4_102_444_800, False)]
)
def test_epoch_times(source, seconds, ticks, is_epoch):
    source.write_text(f"time,level\n{seconds * ticks},1.5\n{(seconds + 1) * ticks},2.5\n")
    (row,) = Rig().rows("a", {"time": seconds * ticks, "level": 1.5})
    with open_recording(source, Hints(), lambda *_: None) as recording:
        assert recording.timeline.on_calendar == row.trusted == is_epoch
        assert next(recording.rows.chunks())["t"][0] == row.stamp
