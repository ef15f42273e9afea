import pytest

from tests.run.samples import echo, save_text

SPELLINGS = {
    "plain": "1.5,-2,3000\n4,5,6.25\n",
    "no last newline, CR": "1.5,-2,3000\r4,5,6.25",
    "byte-order mark, CRLF": "\ufeff1.5,-2,3000\r\n4,5,6.25\r\n",
    "header": "a,b,c\n1.5,-2,3000\n4,5,6.25\n",
    "title and empty rows": "Trial; day 2,2024\n\na,b,c\n1.5,-2,3000\n,,\n4,5,6.25\n\n",
    "semicolons, decimal commas": "sep=;\na;b;c\n1,5;-2;3000\n4;5;6,25\n",
    "thousands": '1.5,\N{MINUS SIGN}2,"3,000"\n4,5,6.25\n',
    "European thousands": "1,5;-2;3.000\n4;5;6,25\n",
    "tabs": "a b\tc\td\n1.5\t-2\t3e3\n4\t5\t6.25\n",
    "bars": "1.5|-2|3000\n4|5|6.25\n",
    "savetxt": "# a b c\n 1.5e+00  -2.0e+00 3.0e+03\n 4.0 5.0 6.25\n",
    "quoted and padded": '"1.5", "-2", "3000"\n 4 , 5 , +6.25\n',
    "empty columns": ",1.5,-2,3000,\n,4,5,6.25,\n",
    "pandas": ",a,b,c\n0,1.5,-2,3000\n1,4,5,6.25\n",
    "pandas without names": ",0,1,2\n0,1.5,-2,3000\n1,4,5,6.25\n",
    "pandas without an index": "0,1,2\n1.5,-2.0,3000.0\n4.0,5.0,6.25\n",
}


@pytest.mark.parametrize("spelling", [*SPELLINGS, "UTF-16"])
def test_a_table_as_people_save_it(run, spelling):
    text = SPELLINGS.get(spelling, SPELLINGS["tabs"])
    path = save_text("x.CSV", text, "utf-8" if spelling in SPELLINGS else spelling)
    assert run(echo([-1, 3]), path, "--json").values().tolist() == [[1.5, -2, 3000], [4, 5, 6.25]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1,2,3\n4,,6\n", "line 2, column 2 is empty"),
        ("1,2,3\n4,5\n", "line 2, column 3 is empty"),
        ("NA,2,3\n4,5,6\n", "line 1, column 1 has 'NA'"),
        ("1,2,x\n4,5,6\n", "line 1, column 3 has 'x'"),
        ("N/A\n2\n3\n4\n", "line 1, column 1"),
        ("a,b,c\n1,2,3\nTotal,2,3\n", "line 3, column 1 has 'Total'"),
        ("a,b,c\n", "no row of numbers"),
        ("1,234;2;3\n", "--decimal"),
        ("1,5;2.25;3\n", "spelled as the other numbers"),
    ],
)
def test_a_bad_or_ambiguous_cell_is_refused(run, text, cause):
    run(echo([-1, 3]), save_text("x.csv", text)).refused(cause)


@pytest.mark.parametrize(("mark", "value"), [(",", 1.125), (".", 1125)])
def test_the_decimal_mark_can_be_given(run, mark, value):
    finished = run(echo([2]), save_text("x.csv", "1,125;2"), "--decimal", mark, "--json")
    assert finished.values().tolist() == [value, 2]


def test_large_whole_numbers_stay_exact(run):
    path = save_text("x.csv", f"id\n{2**60 + 1}\n")
    assert run(echo([1], "int64"), path, "--json").values().tolist() == [2**60 + 1]


def test_columns_are_picked_by_name(run):
    table = save_text("x.csv", "Sample 1\nname;b;a\nfirst;2,5;1\nsecond;4;3\n")
    records = save_text("x.json", '[{"b": 2.5, "a": 1, "id": "x"}, {"a": 3, "b": 4}]')
    for path in table, records:
        finished = run(echo([-1, 2]), path, "--columns", "a,b", "--json")
        assert finished.values().tolist() == [[1, 2.5], [3, 4]]
        run(echo([-1, 2]), path, "--columns", "a,c").refused("'c'")
    run(echo([-1, 2]), table).refused("--columns")
