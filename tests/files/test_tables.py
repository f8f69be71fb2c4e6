"""A file may hold several tables, as InfluxDB writes them."""

import pytest


def flux(number, tags, level):
    names, values = ",".join(tags), ",".join(tags.values())
    head = f"#group,false,false,false,false\n#default,_result,,\n,result,table,{names},_time,_value\n"
    return head + "".join(f",,{number},{values},2024-01-01T00:{row:02}:00Z,{level}\n" for row in range(30)) + "\n"


def test_annotated_tables_join_by_heading(run, small_chunks):
    done = run(flux(0, {"host": "a"}, 1.5) + flux(1, {"cpu": "c", "host": "b"}, 90.5) + flux(2, {"room": "r"}, 7.5))
    assert done.values("_value") == [1.5] * 30 + [90.5] * 30 + [7.5] * 30
    assert list(zip(done["host"], done["cpu"], done["room"], strict=True))[::30] == [
        ("a", "", ""),
        ("b", "c", ""),
        ("", "", "r"),
    ]
    assert "unreadable" not in done.said


@pytest.mark.parametrize("rows", [1, 8, 300])
def test_no_table_is_taken_for_a_title(run, rows):
    first = "name,time,host,value\n" + "".join(f"cpu,{1700000000 + row}000000000,a,1.5\n" for row in range(rows))
    second = "name,time,free,host\n" + "".join(f"mem,{1700000000 + row}000000000,7.5,a\n" for row in range(20))
    done = run(first + second)
    assert done["value_smooth"] == ["1.5"] * rows + [""] * 20
    assert done["free_smooth"] == [""] * rows + ["7.5"] * 20


def test_columns_may_change_places_and_back(run):
    done = run("time,a,b\n1,2.5,9\n2,2.5,9\ntime,b,a\n3,9,2.5\ntime,a,b\n4,2.5,9\n")
    assert (done["time"], done.values("a"), done.values("b")) == (["1", "2", "3", "4"], [2.5] * 4, [9] * 4)


def test_a_row_is_no_header_for_naming_the_time(run):
    assert run("time,sensor,v\n1,time,5.5\n2,time,5.5\n").values("v") == [5.5, 5.5]
