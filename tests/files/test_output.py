"""Every row comes out as it went in, and no file is harmed."""

import subprocess
import sys

import pytest

from planish.files import command

SMALL = "t,v\n1,20.5\n2,20.7\n3,20.6\n"


def test_unreadable_rows_are_kept_flagged_and_reported(run):
    lines = [
        "t,v,note",
        '1,5,"two\r\nlines"',
        "2,ERR,a",
        "",
        "soon,6,b",
        "4,7",
        "5,8,c,d",
        '6,9,"open',
        "7,n/a,e",
        "8,5,f",
    ]
    done = run("\n".join(lines), "--pipeline", "3")
    assert done["t"] == ["1", "2", "soon", "4", "5", "6", "7", "8"]
    assert done["note"] == ["two\r\nlines", "a", "b", "", "c,d", '"open', "e", "f"]
    assert done["v_flag"] == ["ok", "unreadable", "unreadable", "ok", "unreadable", "ok", "missing", "ok"]
    for fault in ("line 4: cannot read 'ERR'", "line 6: cannot read 'soon' as a time", "line 8: more cells"):
        assert fault in done.said


def test_a_quoted_line_break_may_straddle_chunks(run, small_chunks):
    done = run("t,v,note\n" + "".join(f'{row},{row % 7},"a\nb, ""{row}""\nc"\n' for row in range(200)) + "x,1,\n")
    assert done["note"][:-1] == [f'a\nb, "{row}"\nc' for row in range(200)]
    assert "line 602:" in done.said


def test_json_keeps_spellings_late_fields_and_broken_lines(run, small_chunks):
    lines = [f'{{"t": {row}, "v": 2{row % 3}.50}}' for row in range(60)]
    done = run("\n".join([*lines, '{"t": 60, "v', '{"t": 61, "v": NaN, "tags": ["a"]}', '{"t": "\\ud800"}']))
    assert done["v"][:2] == ["20.50", "21.50"]
    assert done["v_flag"][60:] == ["unreadable", "missing", "unreadable"]
    assert (done["unread_line"][60], done["tags.0"][61]) == ('{"t": 60, "v', "a")
    assert "line 61: not a JSON object" in done.said


def test_text_cannot_become_a_formula(run):
    risky, harmless = (
        ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\tx", "-1|cmd"],
        ["-5", "+1e-3", "-3,5 °C", "-", "a=b"],
    )
    done = run("t,=v,note\n" + "".join(f'{t},-{t % 3}.5,"{note}"\n' for t, note in enumerate(risky + harmless)))
    assert done.table[0] == ["t", "'=v", "note", "'=v_smooth", "'=v_flag"]
    assert done["note"] == [f"'{note}" for note in risky] + harmless
    assert done["'=v"][0] == done["'=v_smooth"][0] == "-0.5"


@pytest.mark.parametrize("option", ["-o", "--plot"])
@pytest.mark.parametrize("link", ["symlink_to", "hardlink_to"])
def test_the_input_is_never_overwritten(run, source, option, link):
    source.touch()
    getattr(alias := source.with_name("alias.png"), link)(source)
    assert "is also the input" in run(SMALL, option, alias).said
    assert source.read_text() == SMALL


def test_the_input_is_not_appended_to(source):
    source.write_text(SMALL)
    with source.open() as reading, source.open("a") as writing:
        done = subprocess.run([sys.executable, "-m", "planish", "smooth", "-"], stdin=reading, stdout=writing)
    assert (done.returncode, source.read_text()) == (1, SMALL)


def test_a_failure_leaves_the_older_output(run, source, monkeypatch):
    def fill_disk(*_):
        raise OSError("No space left on device")

    (older := source.with_name("out.csv")).write_text("older")
    monkeypatch.setattr(command, "write_rows", fill_disk)
    assert "No space" in run(SMALL, "-o", older).said
    assert older.read_text() == "older"
    assert set(source.parent.iterdir()) == {source, older}


def test_a_new_output_keeps_the_older_one_private(run, source):
    (older := source.with_name("out.csv")).touch(0o600)
    assert run(SMALL, "-o", older).table == []
    assert older.read_text().startswith("t,v,v_smooth,v_flag\n1,20.5,20.5,ok\n")
    assert older.stat().st_mode & 0o777 == 0o600


def test_standard_input():
    arguments = [sys.executable, "-m", "planish", "smooth", "-", "--pipeline", "3"]
    done = subprocess.run(arguments, input=SMALL, text=True, capture_output=True, check=True)
    assert done.stdout == "t,v,v_smooth,v_flag\n1,20.5,20.5,ok\n2,20.7,20.6,ok\n3,20.6,20.6,ok\n"


def test_wild_times_and_values_do_not_spoil_a_plot(run, source):
    rows = "time,v,w\n1e30,1,2\n1700000000,1e308,2\n1700000001,-1e308,1e308\n1700000002,1e308,3\n1700000003,,3\n"
    assert run(rows, "--plot", source.with_suffix(".png"))["v_flag"][0] == "unreadable"


def test_a_long_series_gets_a_close_up(run, source):
    picture = source.with_suffix(".svg")
    run("t,v\n" + "".join(f"{t},{t * 7 % 10}.5\n" for t in range(400)), "--plot", picture)
    assert "close-up" in picture.read_text()


def test_a_plot_shows_names_as_text(run, source):
    picture = source.with_suffix(".svg")
    assert run(SMALL.replace("v", r"$\cost$"), "--plot", picture).code == 0
    assert r"$\cost$" in picture.read_text()
