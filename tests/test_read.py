import datetime as dt
import io
import random
import sys
import warnings

import polars as pl
import pytest
from hypothesis import given, settings, strategies as st
from polars.testing import assert_frame_equal
from support import shared

import ogive as og
from ogive.data.files import scan

CLEAN = {"name": ["Zoë", "Bob Lee", "Cy"], "k": [1, None, 3], "x": [1.5, -2.0, 1234.25]}
PLAIN = "name,k,x\nZoë,1,1.5\nBob Lee,,-2\nCy,3,1234.25\n"


def read(text, **options):
    return og.read(io.BytesIO(text.encode() if isinstance(text, str) else text), **options)


def columns(text, **options):
    return read(text, **options).to_dict(as_series=False)


@pytest.mark.parametrize(
    ("name", "types", "rows", "column", "mean"),
    [
        ("wild/happiness_report_semicolon.csv", "SFFFF", 155, "happiness_score", 5.3540193558),
        ("wild/happiness_report_metadata.csv", "SFFFF", 155, "happiness_score", 5.3540193558),
        ("wild/datacrab.txt", "IIFII", 173, "width", 26.298843931),
        ("wild/satdata.csv", "FFFIIII", 50, "total", 965.92),
        ("wild/roaches.csv", "IFIIF", 262, "y", 25.6488549618),
        ("wild/mesquite.dat", "ISFFFFIF", 46, "weight", 559.660869565),
        ("wild/unemployment.dat", "IIIFIFIIIFI", 58, "adult.pop", 155372.2068966),
        ("wild/Fish.csv", "SFFFFFF", 159, "Weight", 398.326415094),
        ("wild/penguins_size.csv", "SSFFIIS", 344, "body_mass_g", 4201.75438596),
        ("wild/datasets.xlsx", "FIFIFFFIIII", 32, "mpg", 20.090625),
        ("seeds/poverty.txt", "SFFFFF", 51, "PovPct", 13.1176470588),
        ("seeds/flu-train.csv", "SIIIIIIIIF", 732, "PERCENT_POSITIVES", 0.05562285142),
        ("seeds/crab.txt", "IIIFFI", 173, "V4", 26.298843931),
        ("seeds/galton.csv", "FF", 928, "child", 68.0884698276),
    ],
)
def test_files_as_people_saved_them(name, types, rows, column, mean):
    frame = og.read(shared(name))
    assert ("".join(str(dtype)[0] for dtype in frame.dtypes), frame.height) == (types, rows)
    assert frame[column].mean() == pytest.approx(mean, rel=1e-9)


SAME_TABLE = {
    "plain": PLAIN,
    "crlf": PLAIN.replace("\n", "\r\n"),
    "cr": PLAIN.replace("\n", "\r"),
    "no last line end": PLAIN.rstrip(),
    "bom": PLAIN.encode("utf-8-sig"),
    "windows": PLAIN.encode("cp1252"),
    "utf-16": PLAIN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "separate accents": PLAIN.replace("ë", "e\u0308"),
    "pipes": PLAIN.replace(",", "|"),
    "decimal commas": PLAIN.replace(",", ";").replace(".", ","),
    "thousands points": "name;k;x\nZoë;1;1,5\nBob Lee;;-2\nCy;3;1.234,25\n",
    "thousands commas": PLAIN.replace("1234.25", '"1,234.25"'),
    "accounts": PLAIN.replace("-2", "($2.00)").replace("1.5", "$1.50"),
    "padded accounts": PLAIN.replace("-2", " $  (2.00)").replace("1.5", " $   1.50 "),
    "percentages": "name;k;x\nZoë;1;150 %\nBob Lee;;-200,0 %\nCy;3;123.425 %\n",
    "francs": "name;k;x\nZoë;1;CHF 1.50\nBob Lee;;CHF -2.00\nCy;3;CHF 1'234.25\n",
    "reais": "name;k;x\nZoë;1;R$ 1,50\nBob Lee;;-R$ 2,00\nCy;3;R$ 1.234,25\n",
    "typographic minus": PLAIN.replace("-", "−"),
    "spaces around": PLAIN.replace(",", " , "),
    "spaces and quotes": 'name, k, x\n"Zoë" , 1, "1.5"\n"Bob Lee", , -2\n"Cy", 3, 1234.25\n',
    "aligned": 'name        k     x\n  Zoë       1   1.5\n"Bob Lee"  NA    -2\nCy\t 3 1234.25 \n',
    "blank rows": "\n" + PLAIN.replace("\n", "\n\n,,\n  \n"),
    "title": "Heights, by name\nSecond title\n\n" + PLAIN,
    "one-word title": "Heights\n" + PLAIN,
    "padded title": "Heights,,\n,,\n" + PLAIN,
    "comments": "# made, by, us\n" + PLAIN,
    "excel's separator line": "sep=;\n" + PLAIN.replace(",", ";"),
    "trailing separator": PLAIN.replace("\n", ",\n"),
    "trailing separator below the header": PLAIN.replace("\n", ",\n").replace(",\n", "\n", 1),
    "write.csv": '"","name","k","x"\n"1","Zoë",1,1.5\n"2","Bob Lee",NA,-2\n"3","Cy",3,1234.25\n',
    "write.table": '"name" "k" "x"\n"1" "Zoë" 1 1.5\n"2" "Bob Lee" NA -2\n"3" "Cy" 3 1234.25\n',
    **{
        mark: PLAIN.replace(",,", f",{mark},") for mark in ("NA", ".", "n/a", "NaN", "-", "#DIV/0!")
    },
}


@pytest.mark.parametrize("form", SAME_TABLE)
def test_the_same_table_however_it_is_written(form):
    assert_frame_equal(read(SAME_TABLE[form]), pl.DataFrame(CLEAN))


@pytest.mark.parametrize(
    ("text", "message", "options", "expected"),
    [
        ('a,b\n"1,234",x\n', "'1,234' in row 1.*decimal=", {"decimal": "."}, [1234]),
        ('a,b\n"1,234",x\n', "decimal=','", {"decimal": ","}, [1.234]),
        ("a;b\n850;1\n1.234;2\n", "'1.234' in row 2", {"decimal": ","}, [850, 1234]),
        ("a,b\n03/04/2020,1\n", "day_first=True", {"day_first": True}, [dt.date(2020, 4, 3)]),
        ("a,b\n03/04/2020,1\n", "day_first=False", {"day_first": False}, [dt.date(2020, 3, 4)]),
        ("a,a\n1,2\n", "Columns 1 and 2.*names=", {"names": ["a", "b"]}, [1]),
        ("a,b\n1,2\n3,4\nSource: us\n", "Line 4.*footer=1", {"footer": 1}, [1, 3]),
        ("a,b\n1,2\n3,4\nTotal,6\n", "Line 4.*footer=1", {"footer": 1}, [1, 3]),
        ("a,b\nx,2\nGrand Total,2\n", "footer=0", {"footer": 0}, ["x", "Grand Total"]),
        ("a,b\nkg,cm\n1,2\n3,4\n", "units=True", {"units": True}, [1, 3]),
        ("a,b\n%,-\n1,2\n3,4\n", "units=True", {"units": True}, [1, 3]),
        ("p,q\na,b\n1,2\n3,4\n", "skip=1", {"skip": 1}, [1, 3]),
        ('a,b\nx,1\n"y,2\nz,3\n', "Line 3.*quote=None", {"quote": None}, ["x", '"y', "z"]),
        ("0,1,2\n5,6,7\n", "header=True", {"header": True, "names": ["a", "b", "c"]}, [5]),
    ],
)
def test_an_ambiguous_file_names_the_place_and_the_option(text, message, options, expected):
    with pytest.raises(og.OgiveError, match=message):
        read(text)
    assert columns(text, **options)["a"] == expected


@pytest.mark.parametrize("row", ["7,8", "7,8,9,10", '"7,8",9', "7,8\n7,8,9,10"])
@pytest.mark.parametrize("before", [2, 500])
def test_a_ragged_row_is_refused(row, before):
    text = "a,b,c\n" + "1,2,3\n" * before + row + "\n" + "4,5,6\n" * 3
    with pytest.raises(og.OgiveError, match=f"Line {before + 2} .* where the table has 3"):
        read(text)
    with pytest.raises(og.OgiveError, match=f"Line {before + 2} "):
        scan(io.StringIO(text)).collect(["a"])


@pytest.mark.parametrize(
    ("footer", "line", "lines"),
    [
        ("Total,,15\n,,\nSource: us,,", 7, 3),
        ("Summe,,15", 7, 1),
        ("Total,,15\nMean,,3\nSD,,1.6", 7, 3),
        (",,15", 7, 1),
        (",,\nFrom our own survey,,", 8, 1),
        ("Source: us,,\n* provisional,,", 7, 2),
    ],
)
def test_totals_and_notes_do_not_pass_for_data(footer, line, lines):
    text = "name,g,y\n" + "".join(f"n{k},a,{k}\n" for k in range(1, 6))
    with pytest.raises(og.OgiveError, match=f"Line {line} .*footer={lines} "):
        read(f"{text}{footer}\n")
    assert read(f"{text}{footer}\n", footer=lines).equals(read(text))
    assert read(text + ",,14\n").height == read(text + "Max,,\n").height == 6


def test_spreadsheet_habits():
    text = '"Unit\nprice",share,code,version\n"₹1,23,456",9.8%,CHF 1,1.2.10\n$ -,7%,CHF 2,1.3.11\n'
    found = columns(text, types={"version": "text"})
    assert found["Unit price"] == [123456, 0] and found["share"] == [0.098, 0.07]
    assert found["code"] == ["CHF 1", "CHF 2"]


def test_quotes_hold_separators_and_line_breaks_and_stray_ones_lose_no_rows():
    assert columns('a,b\n"x, ""y""\nz",1\nw,2\n')["a"] == ['x, "y"\nz', "w"]
    assert columns('a,b\n1,5" pipe\n2,tap\n3,6" pipe\n')["b"] == ['5" pipe', "tap", '6" pipe']


@pytest.mark.parametrize(
    "pair",
    [
        "2020-03-04;2020-03-25",
        "2020/03/04;2020/03/25",
        "04/03/2020;25/03/2020",
        "3/4/2020;3/25/2020",
        "3/4/20;3/25/20",
        "04.03.2020;25.03.2020",
        "04.03.20;25.03.20",
        "4 Mar 2020;25 March 2020",
        "04-Mar-20;25-Mar-20",
        "Mar 4, 2020;Mar 25, 2020",
    ],
)
def test_dates(pair):
    text = "day;y\n{};1\n{};2\n".format(*pair.split(";"))
    assert columns(text)["day"] == [dt.date(2020, 3, 4), dt.date(2020, 3, 25)]


def test_times_and_truth_values():
    found = columns("t,ok\n2020-03-04T10:00:01.5,TRUE\n2020-03-04 12:30,false\n2020-03-05,\n"
                    "2020-03-04T10:00:00+02:00,True\n")  # fmt: skip
    assert [time.isoformat() for time in found["t"]] == [
        "2020-03-04T10:00:01.500000",
        "2020-03-04T12:30:00",
        "2020-03-05T00:00:00",
        "2020-03-04T08:00:00",
    ]
    assert found["ok"] == [True, False, None, True]


@pytest.mark.parametrize(
    ("early", "late", "expected"),
    [
        ("1", "2.5", 2.5),
        ("", "7", 7),
        ("1", '"1,234,567"', 1234567),
        ("1/2/2020", "1/13/2020", dt.date(2020, 1, 13)),
    ],
)
def test_a_value_on_row_100_000_decides_the_type(early, late, expected):
    frame = read("a,b\n" + f"{early},1\n" * 99_999 + f"{late},2\n")
    assert (frame.height, frame["a"][-1]) == (100_000, expected)


def test_text_among_numbers_is_kept_and_reported():
    text = "a,b\n" + "01,1\n" * 300 + "about 7,2\n"
    with pytest.warns(og.OgiveWarning, match="'about 7' in row 301"):
        assert read(text)["a"][[0, -1]].to_list() == ["01", "about 7"]
    assert read(text, na="about 7")["a"][[0, -1]].to_list() == [1, None]
    assert read(text, types={"a": "text"})["a"][0] == "01"
    with pytest.raises(og.OgiveError, match="'about 7' in row 301"):
        read(text, types={"a": "number"})
    with pytest.warns(og.OgiveWarning, match="'0 kg'"):
        read("a,b\n" + "".join(f"{k} kg,1\n" for k in range(20)))


def test_words_that_only_look_missing_stay_text():
    assert columns("a,b\nNone,1\n-,2\nSome,3\n.,4\n")["a"] == ["None", "-", "Some", None]
    assert columns("a,b\nNA,1\nEU,2\n", na=[])["a"] == ["NA", "EU"]


def test_headers():
    assert columns("1.5,a\n2.5,b\n") == {"V1": [1.5, 2.5], "V2": ["a", "b"]}
    assert columns("1,2\n3,4\n", names=["x", "y"]) == {"x": [1, 3], "y": [2, 4]}
    assert columns("land,2019,2020\nA,1,2\n") == {"land": ["A"], "2019": [1], "2020": [2]}
    assert columns("a,b\nx,y\n") == {"a": ["x"], "b": ["y"]}
    assert columns("a,b\n") == {"a": [], "b": []}
    assert columns("x\n1\n\n2\n") == {"x": [1, 2]}
    assert columns("x\n1,5\n1,25\n2,5\n") == {"x": [1.5, 1.25, 2.5]}
    assert columns("city\nNew York\nRome\n") == {"city": ["New York", "Rome"]}
    assert columns("a,b,c\nx,NA,NA\ny,1,2\n")["a"] == ["x", "y"]
    assert columns("Title\n\na b\n1 1,000.5\n2 2,000.5\n") == {"a": [1, 2], "b": [1000.5, 2000.5]}


def test_row_names_can_be_kept_and_repeated_labels_are_not_row_names():
    assert columns('"x"\n"Ohio",1\n"Utah",2\n', row_names="state")["state"] == ["Ohio", "Utah"]
    assert columns(",x\na,1\na,2\n") == {"V1": ["a", "a"], "x": [1, 2]}
    with pytest.raises(og.OgiveError, match="Line 1"):
        read("a,b\n1.5,2,3\n2.5,3,4\n")


def test_a_late_value_in_an_unnamed_column_is_not_dropped():
    with pytest.raises(og.OgiveError, match="Column 3 .* has values but no name"):
        read("a,b,\n" + "1,2,\n" * 300 + "1,2,note\n")


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(PLAIN.encode())))
    assert_frame_equal(og.read("-"), pl.DataFrame(CLEAN))


def test_bad_input_is_explained(tmp_path):
    (tmp_path / "heights [1].csv").write_text("a\n1\n")
    (tmp_path / "a.zip").write_bytes(b"PK\3\4")
    assert og.read(tmp_path / "heights [1].csv").height == 1
    for call, message in [
        (lambda: og.read(tmp_path / "hieghts.csv"), "Did you mean 'heights"),
        (lambda: og.read("scheme://table.csv"), "only local files"),
        (lambda: og.read(tmp_path / "a.zip"), "Unpack it"),
        (lambda: og.read(3), "not a path"),
        (lambda: read(""), "is empty"),
        (lambda: read(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0"), "neither plain text"),
        (lambda: read(PLAIN.encode("cp1252"), encoding="utf-8"), "encoding="),
        (lambda: read(PLAIN, seperator=";"), "not an option"),
        (lambda: read(PLAIN, sep=";;"), "one character"),
        (lambda: read(PLAIN, sheet=1), "does not apply"),
        (lambda: read(PLAIN, names=["a"]), "has 1 names"),
        (lambda: read(PLAIN, types={"nme": "text"}), "Did you mean 'name'"),
    ]:
        with pytest.raises(og.OgiveError, match=message):
            call()


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(
    rows=st.lists(
        st.tuples(
            st.text('ab ,;"\né', max_size=5).map("x{}y".format),
            st.integers(-(10**9), 10**9),
            st.none() | st.floats(allow_nan=False),
        ),
        max_size=8,
    ),
    separator=st.sampled_from(",;\t|"),
    style=st.sampled_from(["necessary", "always", "non_numeric"]),
)
def test_what_polars_writes_comes_back(rows, separator, style):
    frame = pl.DataFrame([("first", 1, 0.5), *rows], ["s", "k", "x"], orient="row")
    assert_frame_equal(
        read(frame.write_csv(separator=separator, quote_style=style)), frame, check_exact=True
    )


@pytest.mark.parametrize("text", ["y,x\n1,2\n3\n", "y,x,z\n1,2\n3,4\n", "y,x\n7,2,3\n4,5,6\n"])
def test_a_small_ragged_file_passes_neither_for_decimal_commas_nor_for_row_names(text):
    with pytest.raises(og.OgiveError, match="where the table has"):
        read(text)


def test_commas_in_names_and_numbers_are_not_separators():
    found = columns("Weight, kg;Height, cm\n1,5;2,5\n3,5;4,5\n")
    assert found == {"Weight, kg": [1.5, 3.5], "Height, cm": [2.5, 4.5]}


def test_long_identifiers_keep_their_digits():
    with pytest.warns(og.OgiveWarning, match="read as text"):
        assert read("id,x\n12345678901234567890,1\n12345678901234567891,2\n")["id"].n_unique() == 2


CELLS = [
    *("1", "-20", "2.5", "1e3", "007", " 4", "", " ", "NA", "NaN", ".", "-", "inf", "9" * 20),
    *("a", " é ", "Total", "TRUE", "2020-03-04", "03/04/2020", "$5", "7%", "8,", "\n"),
    *('"1,5"', '"1,234"', '"3"', '""', '"b\nc"', '"b\r\nc"', '5" pipe', ' "d"', '"e" '),
]


def outcome(text):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            frame = read(text)
        except og.OgiveError as error:
            return str(error)
    return frame.schema, frame.rows(), [str(it.message) for it in caught]


def test_polars_gives_what_splitting_row_by_row_gives(monkeypatch):
    draw = random.Random(0)
    for _ in range(200):
        usual = ["1", *draw.choices(["2", "2.5", "a", '"q"', "2020-03-04", "TRUE", ""], k=2)]
        draw.shuffle(usual)
        rows = [list(usual) for _ in range(draw.choice([2, 25]))]
        for _ in range(draw.randrange(3)):
            rows[draw.choice([0, -2, -1])][draw.randrange(3)] = draw.choice(CELLS)
        if draw.random() < 0.2:
            rows.insert(-draw.randrange(2) or len(rows), draw.choice([usual[:2], [""] * 3, []]))
        end, header = (
            draw.choice(["\n", "\r\n"]),
            draw.choice(["x,y,z", '\ufeffx,"y z",é', '"",y,z']),
        )
        if header.startswith('""') and draw.random() < 0.7:
            rows = [[str(at), *row[1:]] for at, row in enumerate(rows)]
        text = end.join([header, *map(",".join, rows)]) + draw.choice([end, end, ""])
        quick = outcome(text)
        with monkeypatch.context() as patch:
            patch.setattr("ogive.data.files.parsing._parse_regular", lambda *_: None)
            assert quick == outcome(text), repr(text)


@pytest.mark.parametrize("last", ["NA", "2"])
def test_a_long_plain_file_is_checked_to_its_end(last, tmp_path):
    path, text = tmp_path / "t [1].csv", "a,b,c\n" + f"1.5,some words,{last}\n" * 20_000
    path.write_text(text + "1,x,3\n")
    assert_frame_equal(
        og.read(path), pl.read_csv(path, null_values="NA", glob=False, infer_schema_length=None)
    )
    for row in ("1,x", "1,x,3,4", "1,x,3,"):
        path.write_text(f"{text}{row}\n1,x,3\n")
        with pytest.raises(og.OgiveError, match="Line 20,002 "):
            og.read(path)


LONG = {
    "gaps in every column": ("a,b\n" + "1,\n,2.5\n3,4\n" * 30_000, "5,6\n"),
    "a late blank row": ("a,b\n" + "1,\n,2.5\n3,4\n" * 30_000, ",\n\n5,6\n"),
    "a late decimal": ("Title\n\na,b\n" + "1,2\n" * 90_000, "1.5,2\n"),
    "a late NA": ("a,b\n" + "1,x\n" * 90_000, "NA,NA\n1,y\n"),
    "a late quote": ("a,b\n" + "1,x\n" * 90_000, '2,"y"\n'),
    "stray quotes": ("a,b\n" + '1,"x"\n' * 90_000, '2,5" pipe\n3,6" pipe\n'),
    "late thousands": ("a;b\n" + "1,5;2\n" * 90_000, "1.234;2\n"),
    "decimal commas": ("a;b\r\n" + "1,5;2\r\n" * 90_000, "2,5;3"),
    "row names": ('"a","b"\n' + "".join(f'"{k}",1,2\n' for k in range(1, 40_000)), '"z",3,4\n'),
    "aligned": ("a    b\n" + "  1\t 2.5 \r\n" * 90_000, "3 4\n"),
}


@pytest.mark.parametrize("name", LONG)
def test_a_long_file_is_read_as_it_would_be_row_by_row(name, tmp_path, monkeypatch):
    (path := tmp_path / "t.csv").write_bytes("".join(LONG[name]).encode())
    found = og.read(path)
    monkeypatch.setattr("ogive.data.files.parsing._parse_regular", lambda *_: None)
    assert_frame_equal(found, read(path.read_bytes()), check_exact=True)
    assert found.columns == ["a", "b"] and found["a"].dtype.is_numeric()


def test_rows_that_cannot_be_split_are_not_lost_below_a_title():
    with pytest.raises(og.OgiveError, match="Line 4 .* cannot be split"):
        read('Title\n\na,b\n"x"y,1\nz,2\n')


def test_names_that_polars_would_take_for_patterns():
    table = scan(io.StringIO("*,^a.*$,ab\n1,x,3\n"))
    assert table.collect(["^a.*$", "*"]).rows() == [("x", 1)]


def test_rows_after_the_first_few_also_decide_the_layout():
    assert read(",b\n" + "".join(f"g{k % 12},2\n" for k in range(40))).columns == ["V1", "b"]
    assert read("ann,NA\n" * 12 + "bo,1\n" * 20).shape == (32, 2)
    assert read("a;b\n" + "1.234;2\n" * 15 + "2.345;2,5\n").row(-1) == (2345, 2.5)


def test_no_footer_is_offered_that_would_drop_rows_of_data():
    with pytest.raises(og.OgiveError, match="Line 3 .* or footer= if"):
        read("x,y\n1,2\n# note\n3,4\n")


@pytest.mark.parametrize("cell", ["-99", " -99", '"-99"', "-99 "])
@pytest.mark.parametrize("usual", ["1", "1.5"])
def test_a_number_that_stands_for_missing_is_found_however_late(cell, usual, tmp_path):
    (path := tmp_path / "t.csv").write_text("a,b\n" + f"{usual},2\n" * 70_000 + f"{cell},2\n")
    for where in (path, io.StringIO(path.read_text())):
        assert og.read(where, na="-99")["a"].is_null().arg_true().to_list() == [70_000]
