"""Whatever looks like part of the time is read as that, or the refusal names it."""

import re
import socket
from datetime import UTC, datetime, timedelta
from itertools import product
from zoneinfo import ZoneInfo

import polars as pl
import pytest

from planish.files.hints import FileError, Hints
from planish.files.recording import open_recording

START = datetime(2025, 4, 14, 18, tzinfo=UTC)
SECONDS, QUARTERS, HOURS = (timedelta(seconds=step) for step in (7, 900, 3600))


def written(header, line, times):
    def cells(row, t):
        ending = t - timedelta(seconds=1)
        day = t.hour * 3600 + t.minute * 60 + t.second
        level = f"{20 + row * 7 % 11 / 10:.1f}"
        return {"t": t, "y": level, "day": day, "hours": day / 3600, "share": day / 86400, "row": row} | {
            "hhmm": t.hour * 100 + t.minute,
            "resaved": f"{t.hour + t.minute / 100:g}",
            "milliseconds": t.microsecond // 1000,
            "epoch": int(t.timestamp()),
            "ending": ending,
            "hour_ending": ending.hour + 1,
            "west": t - timedelta(hours=5),
            "india": t + timedelta(hours=5.5),
            "berlin": t + timedelta(hours=2),
        }

    return header + "\n" + "".join(line.format(**cells(row, t)) + "\n" for row, t in enumerate(times))


def read(source, content, **hints):
    source.write_text(content, "utf-8")
    with open_recording(source, Hints(**hints)) as recording:
        assert len(recording.keys) == 1
        return next(recording.rows.chunks())["t"].to_list()


SIX = "{t.year},{t.month},{t.day},{t.hour},{t.minute},{t.second},{y}"
FORMS = [
    ("date,time,v", "{t:%d/%m/%Y},{t.hour}:{t.minute}:{t.second},{y}", SECONDS),
    ("", "{t.year}/{t.month}/{t.day},{t.hour}:{t.minute}:{t.second},{y}", SECONDS),
    ("when,v", "{t.year}/{t.month}/{t.day} {t.hour}:{t.minute}:{t.second},{y}", SECONDS),
    ("when,v", "{t:%F} {t.hour}:{t.minute},{y}", QUARTERS),
    ("when,v", "{t.hour}:{t.minute}:{t.second} {t:%d/%m/%Y},{y}", SECONDS),
    ("when,v", "{t:%d.%m.%Y %H.%M},{y}", QUARTERS),
    ("when,v", "{t:%F %H},{y}", HOURS),
    ("when,v", "{t:%F %H%M},{y}", QUARTERS),
    ("when,v", "{t:%Y%m%d:%H%M},{y}", QUARTERS),
    ("Date;Time;T", "{t:%d/%m/%Y};{t:%H.%M};{y}", QUARTERS),
    ("Date;Time;T", "{t:%d/%m/%Y};{t:%H,%M};{y}", QUARTERS),
    ("Date;Time;T", "{t:%d/%m/%Y};{resaved};{y}", QUARTERS),
    ("Date;Time;T", "{t:%d/%m/%Y};{t:%H.%M.%S};{y}", HOURS),
    ("Pvm;Klo;T", "{t:%d.%m.%Y};{t:%H.%M.%S};{y}", SECONDS),
    ("Pvm;Klo;T", "{t:%d.%m.%Y};{t:%H.%M};{y}", QUARTERS),
    ("", "{t:%d.%m.%Y};{t:%H.%M};{y}", HOURS),
    ("Date;Heure;T", "{t:%d/%m/%Y};{t:%Hh%M};{y}", QUARTERS),
    ("Date,Time,T", "{t:%F},{t:%I %p},{y}", HOURS),
    ("Date,Time,T", "{t:%F},{hhmm},{y}", QUARTERS),
    ("Date,Time,T", "{t:%Y%m%d},{t:%H%M%S},{y}", SECONDS),
    ("Date,Time,T", "{t:%F},{hours},{y}", 2 * QUARTERS),
    ("Date,Time,T", "{t:%F},{hours},{y}", QUARTERS),
    ("Date,Time,T", "{t:%F},{share},{y}", QUARTERS),
    ("Date,Time (s),T", "{t:%F},{day},{y}", QUARTERS),
    ("Date,Hour,T", "{t:%F},{t.hour},{y}", HOURS),
    ("YYYYMMDD,HH,T", "{ending:%Y%m%d},{hour_ending},{y}", HOURS),
    ("Date,Time,T", "{ending:%F},{hour_ending:02}:00,{y}", HOURS),
    ("stamp,T", "{ending:%F} {hour_ending:02}:00:00,{y}", HOURS),
    ("Date,Hour,Min,Sec,T", "{t:%F},{t.hour},{t.minute},{t.second},{y}", SECONDS),
    ("Time,Second,T", "{t:%F %H:%M},{t.second},{y}", SECONDS),
    ("Date,Time,Millitm,T", "{t:%F},{t:%T},0,{y}", SECONDS),
    ("Year,Month,Day,Hour,Minute,Second,T", SIX, SECONDS),
    ("Jahr,Monat,Tag,Stunde,Minute,Sekunde,T", SIX, QUARTERS),
    ("Y,M,D,h,m,s,T", SIX, SECONDS),
    ("vuosi,kk,pv,tunti,minuutti,sekunti,T", SIX, SECONDS),
    ("", SIX, SECONDS),
    ("", SIX, QUARTERS),
    ("", "{t.day},{t.month},{t.year},{t.hour},{t.minute},{y}", QUARTERS),
    ("T,day,month,year,hour", "{y},{t.day}.0,{t.month}.0,{t.year}.0,{t.hour}.0", HOURS),
    ("#YY MM DD hh mm WSPD\n#yr mo dy hr mn m/s", "{t:%Y %m %d %H %M} {y}", QUARTERS),
    ("Year,Month,Day,Time,T", "{t:%y,%b,%d,%H:%M},{y}", QUARTERS),
    ("Year,DOY,HrMin,T", "{t:%Y,%j},{hhmm},{y}", QUARTERS),
    ('"Date Time, GMT-05:00",T', "{west:%F %T},{y}", HOURS),
    ("Date,Time (UTC+5:30),T", "{india:%F,%T},{y}", HOURS),
    ("time [+02:00],T", "{berlin:%F %T},{y}", HOURS),
    ("time (Europe/Berlin),T", "{berlin:%F %T},{y}", HOURS),
    ("Date-Time (CEST),T", "{berlin:%F %T},{y}", HOURS),
    ("", "{t:%Y%m%d,%H%M},{y}", QUARTERS),
    ("time_utc-5,T", "{west:%F %T},{y}", HOURS),
    ("Time (UTC + 2),T", "{berlin:%F %T},{y}", HOURS),
    ("Time (+0200),T", "{berlin:%F %T},{y}", HOURS),
    ("Zeit (MESZ),T", "{berlin:%F %T},{y}", HOURS),
    ("", "{t.hour},{t.minute},{t.second},{t.day},{t.month},{t.year},{y}", SECONDS),
    ("rtc_year,rtc_month,rtc_day,rtc_hour,rtc_minute,rtc_second,T", SIX, SECONDS),
    ("Pvm,T,Klo", "{t:%F},{y},{t:%T}", 25 * HOURS),
    ("time,ms,T", "{t:%F %T},{milliseconds},{y}", SECONDS / 28),
    ("sec,nanosec,T", "{epoch},{t.microsecond}000,{y}", SECONDS / 28),
    ("time,level\nUTC-5,mm", "{west:%F %T},{y}", HOURS),
]


@pytest.mark.parametrize(("header", "line", "step"), FORMS)
def test_every_form_gives_the_same_times(source, header, line, step):
    times = [START + step * row for row in range(60)]
    expected = pytest.approx([t.timestamp() for t in times], abs=1e-3, rel=0)
    assert read(source, written(header, line, times)) == expected
    assert read(source, written(header, line, times[::-1]))[::-1] == expected


@pytest.mark.parametrize(
    ("header", "line", "step"),
    [
        ("Time,T", "{t.hour}:{t.minute}:{t.second},{y}", SECONDS),
        ("Time,T", "{t:%H.%M.%S},{y}", SECONDS),
        ("Time,T", "{t:%H.%M},{y}", QUARTERS),
        ("Time,T", "{t:%H%M%S},{y}", SECONDS),
        ("Hour,Minute,Second,T", "{t.hour},{t.minute},{t.second},{y}", SECONDS),
        ("", "{t.hour},{t.minute},{t.second},{y}", SECONDS),
        ("", "$WIXDR,{t:%H%M%S}.00,{y},C", SECONDS),
        ("", "N\t{hhmm}\t{y}", QUARTERS),
    ],
)
def test_a_time_of_day_needs_no_date(source, header, line, step):
    times = [START + step * row for row in range(20)]
    assert read(source, written(header, line, times)) == [t.timestamp() % 86400 for t in times]


@pytest.mark.parametrize("heading", ["Time", "Time (s)", "elapsed"])
def test_elapsed_time_beside_a_date_stays_that(source, heading):
    rows = "".join(f"2025-04-14,{row / 100},{row % 7}.5\n" for row in range(200))
    assert read(source, f"Date,{heading},v\n{rows}") == [row / 100 for row in range(200)]


def test_readings_beside_a_date_are_no_time_of_day(run):
    rooms = {"a": 21.3, "b": 15.2, "c": 9.4, "d": 4.1, "e": 2.2}
    rows = [
        f"2025-04-{day},{level + day % 3 / 10:.1f},{room}" for day in range(13, 30) for room, level in rooms.items()
    ]
    assert run("\n".join(["Date,T,room", *rows])).smoothed == ["T"]


@pytest.mark.parametrize("form", ["%d/%m/%Y %H:%M", "%m/%d/%Y %H:%M", "%m/%d/%y,%H:%M", "%y.%m.%d %H:%M"])
def test_the_spacing_of_rows_settles_the_order_of_a_date(source, small_chunks, form):
    times = [datetime(2021, 3, 6, 15, tzinfo=UTC) + HOURS * row for row in range(30)]
    source.write_text(written("", f"{{t:{form}}},{{y}}", times))
    with open_recording(source, Hints()) as recording:
        assert [t for chunk in recording.rows.chunks() for t in chunk["t"]] == [t.timestamp() for t in times]


def test_a_heading_settles_the_order_of_a_date(source):
    content = "Date ({}),v\n01/02/2024,1.5\n01/03/2024,2.5\n"
    assert [read(source, content.format(form))[0] for form in ("DD/MM/YYYY", "MM/DD/YYYY")] == [1706745600, 1704153600]
    with pytest.raises(FileError, match="ambiguous"):  # the first of each month, or days in January
        read(source, "Date,v\n" + "".join(f"01/{month:02}/2024,{month % 3}.5\n" for month in range(1, 13)))


@pytest.mark.parametrize(
    ("header", "line", "named", "hints"),
    [
        ("Date,Time,v", "{t:%F},{t:%H:%M} Std.,{y}", "'Time'", {"time_format": "%F %H:%M Std."}),
        ("Date,Slot,v", "{t:%F},{t:%H:%M}-x,{y}", "'Slot'", {"time_format": "%Y-%m-%d %H:%M-x"}),
        ("Date,Time,v", "{t:%d%m%y},{t:%T},{y}", "'Date'", {"time_format": "%d%m%y %T"}),
        ("a,v", "{t:%H:%M:%S on day %j of %Y},{y}", "'a'", {"time_format": "%H:%M:%S on day %j of %Y"}),
        ("Zeit;v", "{t:%d%b%Y:%T,%f};{y}", "'Zeit'", {"time_format": "%d%b%Y:%H:%M:%S,%f"}),
        ("Date,Time,Half,v", "{t:%F,%I:%M,%p},{y}", "'Half'", {"time_format": "%F %I:%M %p"}),
        ("Date,v,Time", "{t:%F},{y},{t:%M past %H}", "'Time'", {"time": ["1", "3"], "time_format": "%F %M past %H"}),
    ],
)
def test_an_unread_part_is_named_and_a_format_settles_it(source, header, line, named, hints):
    times = [START + QUARTERS * row for row in range(60)]
    with pytest.raises(FileError, match=f"{named}.*--time-format"):
        read(source, written(header, line, times))
    assert read(source, written(header, line, times), **hints) == [t.timestamp() for t in times]


@pytest.mark.parametrize("heading", ["Period", "Time"])
def test_numbered_periods_are_not_all_put_at_midnight(run, heading):
    rows = "".join(f"2025-04-{day},{period},{period % 7}.5\n" for day in (14, 15) for period in range(1, 97))
    assert f"column '{heading}' looks like part of the time" in run(f"Date,{heading},v\n{rows}").said
    assert "v" in run(f"Date,{heading},v\n{rows}", "--time", "Date").smoothed


def test_months_and_a_spreadsheets_minutes_are_times(source):
    assert read(source, "period,v\n1970-01,1.5\n1970-02,2.5\n") == [0, 31 * 86400]
    assert read(source, "time,v\n00:59.5,1.5\n01:00.5,2.5\n") == [59.5, 60.5]


@pytest.mark.parametrize(("form", "name"), [("%F %H:%M", "S"), ("%F %T", "ms")])
def test_a_reading_with_a_parts_short_name_stays_a_reading(run, form, name):
    times = [START + QUARTERS * row for row in range(30)]
    assert run(written(f"time,{name},v", f"{{t:{form}}},{{y}},{{y}}", times)).smoothed == [name, "v"]


def test_a_count_wins_over_a_coarser_part(source):
    rows = "".join(f"{row // 10},{row * 5},{row % 7}.5\n" for row in range(40))
    assert read(source, f"day,elapsed,v\n{rows}") == [row * 5 for row in range(40)]


def test_one_date_that_reads_two_ways_stops_only_what_needs_the_day(run, source):
    content = "time,v\n04/03/2025 10:00,1.5\n04/03/2025 10:10,2.5\n04/03/2025 11:00,2.0\n"
    assert run(content).table == run(content, "--date-order", "mdy").table
    assert "no smoothed value depends on it" in run(content, "-o", out := source.with_suffix(".parquet")).said
    assert pl.read_parquet(out)["time"][0] == "04/03/2025 10:00"
    with socket.create_server(("127.0.0.1", 0)) as unused:
        broker = f"mqtt://127.0.0.1:{unused.getsockname()[1]}"
        assert "--date-order" in run(content, "--broker", broker, command="replay").said
    assert "as dmy" in run(content + "2025-03-04 12:00,2.5\n").said
    assert "ambiguous" in run("v,firmware\n1.5,1.2.10\n2.5,1.2.10\n").said


def test_the_order_of_one_date_counts_where_it_may_be_the_day_that_clocks_change(run):
    content = "time,v\n03/11/2024 00:30,1.5\n03/11/2024 03:00,2.5\n"
    assert "ambiguous" in run(content, "--timezone", "America/New_York").said


@pytest.mark.parametrize(
    ("header", "line"),
    [("date,v,sunrise,sunset", "{t:%F},{y},06:{row:02},18:{row:02}"), ("date,v,time of max", "{t:%F},{y},14:{row:02}")],
)
def test_a_days_other_clocks_are_not_its_time(source, header, line):
    days = [START.replace(hour=0) + 24 * HOURS * row for row in range(30)]
    assert read(source, written(header, line, days)) == [t.timestamp() for t in days]


def test_durations_in_no_order_are_not_the_time(run):
    assert "column 'lap' looks like" in run("v,lap\n1.5,5:10\n2.5,4:58\n2.0,5:31\n1.5,5:02\n").said


def test_a_note_that_mentions_a_time_is_no_part_of_it(run):
    assert run("v,note\n1.5,\n2.5,door opened 12:30\n2.0,\n").smoothed == ["v"]


def test_numbers_that_come_once_each_day_name_series_and_not_hours(run):
    rows = "".join(f"2025-04-{day},{plot},{10 * plot}.5\n" for day in range(13, 23) for plot in range(1, 7))
    done = run(f"date,plot,v\n{rows}")
    assert (done.smoothed, done["v_smooth"]) == (["v"], done["v"])
    assert "time from 'date'\n" in done.said


BERLIN = ZoneInfo("Europe/Berlin")
CHANGES = [datetime(2025, 3, 29, 20, tzinfo=UTC), datetime(2025, 10, 25, 20, tzinfo=UTC)]


def all_times(source, content, **hints):
    source.write_text(content, "utf-8")
    with open_recording(source, Hints(**hints)) as recording:
        assert [recording.sheet.names[key] for key in recording.keys] == ["v"]
        return [t for chunk in recording.rows.chunks() for t in chunk["t"]]


def in_berlin(header, line, times):
    def cells(row, t):
        east = int(t.astimezone(BERLIN).utcoffset().total_seconds())
        offsets = {"hours": east // 3600, "minutes": east // 60, "seconds": east, "west": -east // 60}
        serial = (t.timestamp() + east) / 86400 + 25569
        return {"utc": t, "t": t.astimezone(BERLIN), "serial": serial, "y": 20 + row * 7 % 11 / 10, **offsets}

    return "\n".join([header, *(line.format(**cells(row, t)) for row, t in enumerate(times))])


@pytest.mark.parametrize(
    ("header", "line"),
    [
        ("time,utc_offset,v", "{t:%F %T},+0{hours}:00,{y}"),
        ("time,v,x", "{t:%F %T},{y},+0{hours}:00"),
        ("Date,Time,Zone,v", "{t:%F,%T},UTC+{hours},{y}"),
        ("Date,Time,UTC offset,v", "{t:%F,%T},0{hours}:00,{y}"),
        ("time,tz,v", "{t:%F %T,%z},{y}"),
        ("time,tz_cd,v", "{t:%F %T,%Z},{y}"),
        ("time,timezone,v", "{t:%F %T},Europe/Berlin,{y}"),
        ("time,gmtoffset,v", "{t:%F %T},{seconds},{y}"),
        ("time,offset,v", "{t:%F %T},{hours},{y}"),
        ("time,UTC offset (min),v", "{t:%F %T},{minutes},{y}"),
        ("time,timezoneOffset,v", "{t:%F %T},{west},{y}"),
        ("time,timezone,v", "{utc:%F %T},UTC+0{hours}00,{y}"),
        ("time_utc,timezone,v", "{utc:%F %T},UTC+{hours},{y}"),
        ("time,timezone,v", "{t:%FT%T%z},Europe/Berlin,{y}"),
        ("time,v", "{t:%F %T %Z},{y}"),
        ("time,v", "{t:%a %b %d %T %Z %Y},{y}"),
        ("time (Europe/Berlin),v", "{t:%F %T},{y}"),
        ("time (Europe/Berlin),v", "{serial},{y}"),
        ("time,utc_offset,v", "{serial},+0{hours}:00,{y}"),
    ],
)
def test_times_run_on_where_the_clocks_change(source, header, line):
    for start, step in product(CHANGES, (QUARTERS, HOURS)):
        times = [start + step * row for row in range(40)]
        for way in (times, times[::-1]):
            assert all_times(source, in_berlin(header, line, way)) == [t.timestamp() for t in way]


@pytest.mark.parametrize("heading", ["Runtime Zone 1", "Zone Offset"])
def test_other_numbers_under_such_words_move_no_time(source, heading):
    times = [START + HOURS * row for row in range(30)]
    content = written(f"time,{heading},v", "{t:%F %T},{t.day},{y}", times)
    assert all_times(source, content, column=["v"]) == [t.timestamp() for t in times]


def test_an_elapsed_offset_is_no_zone(source):
    assert read(source, "time_offset,v\n0,1.5\n60,2.5\n120,1.5\n180,1.0\n") == [0, 60, 120, 180]


def test_a_steady_offset_counts_only_under_a_name_that_says_so(source):
    times = [START + HOURS * row for row in range(5)]
    for heading, shift in (("utc_offset", 0), ("offset", 7200)):
        content = in_berlin(f"time,{heading},v", "{t:%F %T},{hours},{y}", times)
        assert all_times(source, content, column=["v"]) == [t.timestamp() + shift for t in times]


@pytest.mark.parametrize(
    ("header", "line", "cause"),
    [("time,timezone,v", "{t:%F %T},Pacific,{y}", "'timezone', 'Pacific'"), ("time,v", "{t:%F %T} CST,{y}", "CST")],
)
def test_an_unknown_zone_is_named_and_not_taken_for_utc(run, source, header, line, cause):
    content, out = in_berlin(header, line, [START, START + HOURS]), source.with_suffix(".parquet")
    assert re.search(f"{cause}.*--timezone", run(content, "-o", out).said)
    assert pl.read_parquet(out)["time"].dtype == pl.String
    run(content, "-o", out, "--timezone", "Europe/Berlin")
    assert pl.read_parquet(out)["time"][0] == START


def test_spreadsheet_dates_take_a_zone_and_epoch_times_do_not(run, source):
    times = [START, START + HOURS]
    for content in (in_berlin("time,v", "{serial},{y}", times), written("time,v", "{epoch},{y}", times)):
        assert all_times(source, content, timezone="Europe/Berlin") == [t.timestamp() for t in times]
    assert "'Pacific'" in run(in_berlin("time,timezone,v", "{serial},Pacific,{y}", times)).said


@pytest.mark.parametrize("step", [QUARTERS, 6 * HOURS])
@pytest.mark.parametrize(("form", "hints"), [("%T", {}), ("%I:%M %p", {}), ("%H_%M", {"time_format": "%H_%M"})])
def test_a_bare_clock_runs_on_past_midnight(source, small_chunks, form, hints, step):
    times = [START + step * row for row in range(150)]
    for way in (times, times[::-1]):
        found = all_times(source, written("time,v", f"{{t:{form}}},{{y}}", way), **hints)
        assert [t - found[0] for t in found] == [(t - way[0]).total_seconds() for t in way]


def test_the_names_of_days_do_not_part_a_series(run):
    done = run(written("day,time,v", "{t:%a,%H:%M},{y}", [START + HOURS * row for row in range(200)]))
    assert ("a series for" in done.said, "goes back" in done.said) == (False, False)


@pytest.mark.parametrize("line", ["Time: {t:%T}", "{t:%F %T}"])
def test_a_logs_time_may_have_a_line_of_its_own(source, line):
    times = [START + SECONDS * row for row in range(30)]
    found = read(source, written("", line + "\nTemp: {y}", times))
    assert [t % 86400 for t in found[1::2]] == [t.timestamp() % 86400 for t in times]


def test_a_late_row_at_midnight_is_no_new_day(source):
    clocks = ["23:59:40", "23:59:50", "00:00:00", "23:59:55", "00:00:10", "00:00:20"]
    found = all_times(source, "time,v\n" + "".join(f"{clock},1.5\n" for clock in clocks))
    assert [t - 86400 for t in found] == [-20, -10, 0, -5, 10, 20]


@pytest.mark.parametrize(
    ("header", "first", "other"),
    [
        ("Date,Time,v", "{t:%d/%m/%Y,%H:%M}", ",{t:%H:%M}"),
        ("", "{t:%F,%T}", ",{t:%T}"),
        ("Date,Time,v", "{t:%F,%T}", "-,{t:%T}"),
        ("Year,Month,Day,Hour,v", "{t:%Y,%m,%d,%H}", ",,,{t:%H}"),
        ("time,v", "{t:%F %H:%M}", "{t:%H:%M}"),
    ],
)
def test_a_date_may_stand_only_on_its_first_row(source, small_chunks, header, first, other):
    times = [START + HOURS * row for row in range(150)]
    rows = [(other if row and t.hour else first).format(t=t) + f",{row % 7}.5" for row, t in enumerate(times)]
    source.write_text("\n".join([header, *rows]))
    with open_recording(source, Hints()) as recording:
        assert [t for chunk in recording.rows.chunks() for t in chunk["t"]] == [t.timestamp() for t in times]


@pytest.mark.parametrize("midnight", ["T00:00:00.000Z", " 12:00:00 AM"])
def test_a_date_at_midnight_takes_the_time_beside_it(source, midnight):
    times = [START + HOURS * row for row in range(60)]
    content = written("Date,Time,v", f"{{t:%F}}{midnight},{{t:%T}},{{y}}", times)
    assert read(source, content) == [t.timestamp() for t in times]
