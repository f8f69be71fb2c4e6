"""However a table is saved, its times and readings come out the same, or the refusal names the cure."""

from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pytest

from planish.files import spool
from planish.files.hints import Hints
from planish.files.recording import open_recording

TIMES = [datetime(2024, 1, 12, 9, tzinfo=UTC) + timedelta(minutes=97 * row + row % 3) for row in range(30)]
VALUES = [round(1200 * np.sin(row), 2) + 0.005 * (row % 2) for row in range(30)]


def table(line="{t:%F %T},{y}", head="time,level\n", foot=""):
    def cells(t, y):
        return {
            "t": t,
            "y": y,
            "comma": str(y).replace(".", ","),
            "grouped": f"{y:,}".translate({44: ".", 46: ","}),
            "spaced": f"{y:,}".replace(",", "\N{NARROW NO-BREAK SPACE}").replace("-", "\N{MINUS SIGN}"),
            "watts": f"{y / 1000:.9f} kW" if abs(y) > 1190 else f"{y} W",
            "bracketed": f"({-y})" if y < 0 else y,
            "epoch": int(t.timestamp()),
            "serial": t.timestamp() / 86400 + 25569,
            "india": t.astimezone(timezone(timedelta(hours=5.5))).isoformat(),
        }

    return head + "".join(line.format(**cells(t, y)) + "\n" for t, y in zip(TIMES, VALUES, strict=True)) + foot


INFLUX = """#group,false,false,true,false,false,true
#datatype,string,long,dateTime:RFC3339,dateTime:RFC3339,double,string
#default,_result,,,,,
,result,table,_start,_time,_value,_field
"""
FORMS = {
    "plain": table(),
    "windows line ends": table().replace("\n", "\r\n"),
    "old mac line ends": table().replace("\n", "\r"),
    "no last line end": table().rstrip(),
    "empty rows": table().replace("\n", "\n\n , \n"),
    "byte-order mark": table().encode("utf-8-sig"),
    "tabs": table("{t:%F %T}\t{y}", "time\tKüche °C\n"),
    "german": table("{t:%d.%m.%Y %H:%M};{comma}", "Zeit;Küche °C\n"),
    "quoted": table('"{t:%F %T}","{y}"', '"time","level"\n'),
    "pandas without names": table(head=",0\n"),
    "packed to the minute": table("{t:%Y%m%d%H%M},{y}"),
    "joined files": table().replace("\n2024-01-13 00", "\n\ufefftime,level\n2024-01-13 00"),
    "gnuplot blocks": table("# t level\n{epoch} {y}", ""),
    "pipes, decimal comma": table("{t:%F %T}|{comma}", "time|level\n"),
    "other marks in a note": table("{t:%F %T},{y},a;b|c", "time,level,note\n"),
    "pipes": table("{t:%F %T}|{y}", "time|level\n"),
    "aligned by spaces": table("  {epoch}   {y}", "time level\n"),
    "padded and quoted": table('"{t:%F %T}", "{y}"', '"time", "level"\n'),
    "trailing separator": table("{t:%F %T},{y},", "time,level,\n"),
    "no header": table(head=""),
    "no header, decimal comma": table("{epoch};{comma}", ""),
    "title": table(head="Boiler report,\n\ntime,level\n"),
    "title and no header": table(head="Boiler report\n"),
    "padded title and no header": table(head="Boiler report,\n,\n"),
    "details": table(head="Exported,2024-02-01\nInterval,60\ntime,level\n"),
    "group names": table(head="Details,Values\ntime,level\n"),
    "units row": table(head="stamp,level\n[UTC],[mm]\n"),
    "footer": table(foot="Total,123\nEnd of report\n"),
    "repeated header": table().replace("\n2024-01-13 00", "\ntime,level\n2024-01-13 00"),
    "numbered channel": table(head="time,1\n"),
    "value first": table("{y},{t:%F %T}", "level,time\n"),
    "pandas index": table("{epoch},{t:%F %T},{y}", ",time,level\n"),
    "grafana": table("{t:%F %T},{watts}", 'sep=,\n"Time","power"\n'),
    "influx": table(",,0,2024-01-01T00:00:00Z,{t:%FT%TZ},{y},level", INFLUX),
    "thousands by comma": table('{t:%F %T},"{y:,}"'),
    "thousands by point": table("{t:%F %T};{grouped}", "time;level\n"),
    "typeset": table("{t:%F %T},{spaced}"),
    "accountant": table("{t:%F %T},{bracketed}"),
    "exponents": table("{t:%F %T},{y:.9E}"),
    "offset": table("{india},{y}"),
    "fraction": table("{t:%FT%T}.000000000Z,{y}"),
    "day first": table("{t:%d/%m/%Y %T},{y}"),
    "month first, 12 hours": table("{t.month}/{t.day}/{t:%y %I:%M %p},{y}"),
    "two-digit year": table("{t:%d.%m.%y %H:%M},{y}"),
    "month name": table("{t:%d %b %Y %T},{y}"),
    "kibana": table('"{t:%b %d, %Y @ %T}.000",{y}'),
    "weekday": table('"{t:%a, %d %B %Y %T} GMT",{y}'),
    "packed": table("{t:%Y%m%d%H%M%S},{y}"),
    "dotted clock": table("{t:%d.%m.%Y %H.%M.%S},{y}"),
    "javascript": table("{t:%a %b %d %Y %T} GMT+0000 (Greenwich Mean Time),{y}"),
    "midnight and time apart": table("{t:%F} 00:00:00,{t:%T},{y}", "Date,Time,level\n"),
    "numpy": table("{epoch} {y}", "# t level\n"),
    "zeros after a power cut": table(foot="\0\0\0\n"),
    "mixed formats": table().replace("2024-01-13 ", "2024/01/13T"),
    "date and time apart": table("{t:%d/%m/%Y},{t:%I:%M:%S %p},{y}", "Date,Time,level\n"),
    "dotted p.m.": table("{t:%d/%m/%Y %I:%M:%S %p},{y}").replace("AM", "a. m.").replace("PM", "p. m."),
    "java": table("{india}[Asia/Kolkata],{y}"),
    "go": table("{t:%F %T} +0000 UTC,{y}"),
    "c": table("{t:%a %b %e %T %Y},{y}"),
    "slovak": table("{t.day}. {t.month}. {t:%Y %H:%M},{y}"),
    "japanese": table("{t:%Y}年{t.month}月{t.day}日 {t:%H:%M},{y}"),
    "finnish": table("{t.day}.{t.month}.{t.year} klo {t.hour}.{t:%M.%S},{y}"),
    "web server": table("{t:%d/%b/%Y:%T} +0000,{y}"),
    "dashes throughout": table("{t:%F-%H-%M-%S},{y}"),
    "milliseconds after a colon": table("{t:%F_%T}:000,{y}"),
    "spelled out, no header": table('"{t:%B %d, %Y at %I:%M%p}",{y}', ""),
    "a database's bare time": table("{t:%F},1899-12-30 {t:%T},{y}", "Date,Time,level\n"),
    "groups above plural names": table("{t:%F %T},{y}", "z6-01234,Port 1\nTimestamps,level\n"),
    "hungarian": table("{t:%Y. %m. %d. %H:%M},{y}"),
    "comma fraction": table("{t:%F %T},0;{y}", "time;level\n"),
    "packed date and time apart": table("{t:%Y%m%d},{t:%T},{y}", "date,time,level\n"),
    "epoch": table("{epoch},{y}"),
    "epoch under any name": table("{y},{epoch}", "level,when\n"),
    "epoch milliseconds": table("{epoch}000,{y}"),
    "epoch nanoseconds": table("{epoch}000000000,{y}"),
    "spreadsheet serial": table("{serial},{y}"),
    "json lines": table('{{"ts": {epoch}, "data": {{"level": {y}, "ok": true}}}}', ""),
    "json list": table('{{"time": "{india}", "level": "{y}"}},', "[\n", "]\n"),
}


@pytest.mark.parametrize("content", FORMS.values(), ids=FORMS)
def test_every_form_reads_alike(source, content):
    source.write_bytes(content if isinstance(content, bytes) else content.encode())
    with open_recording(source, Hints()) as recording:
        (key,), (rows,) = recording.keys, recording.rows.chunks()
    rows = rows.drop_nulls(key)
    assert rows["t"].to_list() == [t.timestamp() for t in TIMES]
    assert rows[key].to_list() == pytest.approx(VALUES, rel=1e-9)


def test_a_zone_applies_only_to_times_that_name_none(source):
    source.write_text("time,v\n2024-07-01 02:00,1\n2024-07-01T00:01:00Z,2\n")
    with open_recording(source, Hints(timezone="Europe/Berlin")) as recording:
        assert next(recording.rows.chunks())["t"].to_list() == [1719792000, 1719792060]


@pytest.mark.parametrize(
    ("content", "cause", "cure"),
    [
        ("t,v\n01/02/2024 10:00,1\n02/02/2024 11:00,2\n", "line 2: the date '01/02/2024'", "--date-order dmy"),
        ("t,v\n24/01/15 10:00,1\n24/01/16 11:00,2\n", "ambiguous", "--date-order ymd"),
        ("t,v\n13/01/2024,1\n01/14/2024,2\n", "'01/14/2024' on line 3", "--date-order mdy"),
        ("t;v\n1;1,234\n2;1,250\n", "line 2: the comma in '1,234'", "--decimal comma"),
        ("t;v\n1;1.044\n2;995\n3;1.002\n", "line 2: the point in '1.044'", "--decimal comma"),
        ("from,to,v\n2024-01-01,2024-01-02,1\n2024-01-02,2024-01-03,2\n", "'from' and 'to'", "--time to"),
        ("time,v\n3 Mär 24,1\n4 Mär 24,2\n", "line 2: cannot read '3 Mär 24'", "--time none"),
        ("time,v\n2024-01-13 1:00 em,1\n2024-01-13 2:00 em,2\n", "cannot read", "--time none"),
        ("20,5\n20,7\n21\n20,4\n", "'20,5' may be one number or two", "--separator ;"),
        ("t;°C\n1;2\n".encode("cp1252"), "not utf-8 text", "--encoding cp1252"),
        ("t\t°C\n1\t2\n".encode("utf-16"), "not utf-8 text", "--encoding utf-16"),
        ("v\n20,5\n21,5\n22,0\n", "most rows have 2", "--separator ;"),
        ("t,a,b\n1,0,1\n2,1,0\n", "none of 'a', 'b'", "--column a"),
    ],
)
def test_doubt_gets_a_message_whose_option_settles_it(run, content, cause, cure):
    refused = run(content)
    assert (refused.code, refused.table) == (1, [])
    assert cause in refused.said
    assert cure.split()[0] in refused.said
    assert len(run(content, *cure.split()).smoothed) == 1


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        ("", [], "empty"),
        ("time,v\n", [], "no rows"),
        ("time,v\n1,\n2,\n", [], "no column holds numbers"),
        ("t,v\n1,a\n2,b\n", ["--column", "v"], "no row has both"),
        ("t,level\n1,2\n", ["--column", "levl"], "did you mean 'level'"),
        ("t,v,v\n1,2,3\n", ["--column", "v"], "several columns"),
        ("t,v\n1,2\n", ["--pipeline", "splin"], "did you mean"),
        ("t,v\n1,2\n", ["--timezone", "Mars"], "--timezone"),
        ("t,v\n1,2\n", ["--encoding", "klingon"], "--encoding"),
        (b"t,v\n1,2\xb0\n", ["--encoding", "utf-8"], "not utf-8 text"),
        (b"PK\x03\x04\x14\x00\xb5", [], "save it as CSV"),
        ('[\n {\n  "v": 1\n }\n]', [], "not JSON Lines"),
    ],
)
def test_a_refusal_names_its_cause(run, content, options, cause):
    refused = run(content, *options)
    assert refused.code == 1
    assert cause in refused.said


def test_hours_packed_into_digits_are_not_epoch_seconds(source):
    source.write_text("MESS_DATUM;TT\n2024013123;1.5\n2024020100;1.7\n")
    with open_recording(source, Hints()) as recording:
        assert next(recording.rows.chunks())["t"].to_list() == [1706742000, 1706745600]


@pytest.mark.parametrize("later", ["25:00:01.5", "1 days 01:00:01.500000"])
def test_elapsed_time_may_pass_a_day(source, later):
    source.write_text(f"time,v\n23:00:00,1.5\n{later},1.7\n")
    with open_recording(source, Hints()) as recording:
        assert next(recording.rows.chunks())["t"].to_list() == [82800, 90001.5]


def test_a_lone_column_may_have_decimal_commas(run):
    assert run("Wert\n20,5\n20,5\n20,5\n").values("Wert") == [20.5] * 3


def test_a_sparse_column_is_not_overlooked(run, monkeypatch):
    monkeypatch.setattr(spool, "_SAMPLE_CELLS", 1)
    rows = "".join(f"{row},{row % 7}.5,{'3.5' * (row > 300)}\n" for row in range(400))
    assert run(f"time,v,late\n{rows}").smoothed == ["v", "late"]


def test_evidence_may_come_late(run, small_chunks):
    early = "".join(f"01/02/2024 {row // 60}:{row % 60:02};1,{row % 7}25\n" for row in range(200))
    done = run(f"time;v\n{early}13/02/2024 0:00;1,5\n", "--pipeline", "3")
    assert "as dmy" in done.said
    assert done.values("v")[0] == 1.025


@pytest.mark.parametrize(
    ("header", "row", "smoothed"),
    [
        ("time,temp,humidity,note", "{i},2{j}.5,4{j},fine", ["temp", "humidity"]),
        ("id,time,sensor_id,temp,door", "{i},{i},7,2{j}.5,{bit}", ["temp"]),
        ("time,temp,temp_smooth,temp_flag", "{i},2{j}.5,2{j}.4,ok", ["temp", "temp_2"]),
        ("t,v,v,", "{i},{j}.5,{j}.1,{j}.2", ["v", "v_2", ""]),
        ("x,y,z", "{j},{j}.5,-{j}", ["x", "y", "z"]),
        ("T,response_time", "2{j}.5,{j}0", ["T", "response_time"]),
        ("temp", "2{j}.5", ["temp"]),
    ],
)
def test_each_column_is_judged(run, header, row, smoothed):
    rows = [row.format(i=i, j=i * 7 % 10, bit=i % 2) for i in range(20)]
    assert run("\n".join([header, *rows])).smoothed == smoothed


def test_a_column_that_contradicts_the_others_decimal_comma_needs_a_choice(run):
    content = "t;v;w\n1;1,044;7,5\n2;995;7,5\n3;1,002;7,6\n"
    assert "the comma in '1,044'" in run(content).said
    done = run(content, "--decimal", "point")
    assert (done.values("v")[0], done.values("w")[0]) == (1044, 7.5)
