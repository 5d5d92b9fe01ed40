import bz2
import datetime as dt
import gzip
import io
import lzma
import multiprocessing
import sys
from compression import zstd

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support import TESTS, shared

import ogive as og

FRAME = pl.DataFrame({"name": ["é", "b", None], "k": [1, None, 3], "x": [1 / 3, 1e-12, -2.5]})
WRITERS = {
    "t.parquet": FRAME.write_parquet,
    "t.arrow": FRAME.write_ipc,
    "t.arrows": FRAME.write_ipc_stream,
    "t.jsonl": FRAME.write_ndjson,
    "t.json": FRAME.write_json,
    "t.csv.gz": lambda path: path.write_bytes(gzip.compress(FRAME.write_csv().encode())),
    "t.csv.bz2": lambda path: path.write_bytes(bz2.compress(FRAME.write_csv().encode())),
    "t.csv.zst": lambda path: path.write_bytes(zstd.compress(FRAME.write_csv().encode())),
    "t.jsonl.xz": lambda path: path.write_bytes(lzma.compress(FRAME.write_ndjson().encode())),
}


@pytest.mark.parametrize("name", WRITERS)
def test_formats_by_path_by_content_and_cut_short(tmp_path, name):
    path = tmp_path / name
    WRITERS[name](path)
    assert_frame_equal(og.read(path), FRAME, check_exact=True)
    assert_frame_equal(og.read(io.BytesIO(path.read_bytes())), FRAME, check_exact=True)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 4 // 5])
    with pytest.raises(og.OgiveError, match=f"{name}' cannot be read"):
        og.read(path)


def test_sheets_by_name_and_number():
    path = shared("wild/datasets.xlsx")
    assert og.read(path, sheet="chickwts")["weight"].mean() == pytest.approx(261.309859)
    assert og.read(path, sheet=3).shape == (1000, 5)
    with pytest.raises(og.OgiveError, match="Did you mean 'quakes'"):
        og.read(path, sheet="quake")
    with pytest.raises(og.OgiveError, match="Give 1 to 3"):
        og.read(path, sheet=0)


def test_a_worksheet_with_a_title_keeps_every_digit_and_its_dates(tmp_path):
    xlsxwriter = pytest.importorskip("xlsxwriter")
    frame = FRAME.with_columns(day=dt.date(2020, 3, 4), time=dt.datetime(2020, 3, 4, 10), ok=True)
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        book.add_worksheet("Notes").write("A1", "Read me")
        sheet = book.add_worksheet("Data")
        sheet.write("B2", "A title")
        frame.write_excel(book, sheet, position="B4")
    assert_frame_equal(og.read(tmp_path / "t.xlsx", sheet="Data"), frame, check_exact=True)
    with pytest.raises(og.OgiveError, match="'Notes', 'Data' with sheet="):
        og.read(tmp_path / "t.xlsx")


@pytest.mark.parametrize("suffix", ["dta", "sav"])
def test_stata_and_spss_labels_become_factors(tmp_path, suffix):
    pyreadstat = pytest.importorskip("pyreadstat")
    frame = pl.DataFrame({"dose": [2, 1, 2], "x": [1.5, None, 9.0]})
    labels = {"dose": {1: "low", 2: "high"}, "x": {9: "refused"}}
    path = tmp_path / f"t.{suffix}"
    getattr(pyreadstat, f"write_{suffix}")(frame, str(path), variable_value_labels=labels)
    dose = pl.Series(["high", "low", "high"], dtype=pl.Enum(["low", "high"]))
    assert_frame_equal(og.read(path), frame.with_columns(dose=dose))


def test_rds():
    pytest.importorskip("rdata")
    expected = {
        "x": [1.5, None, 3.0],
        "k": [1, None, 3],
        "ok": [True, False, None],
        "name": ["a", None, "é"],
        "dose": ["low", "high", None],
        "day": [dt.date(2020, 3, 4), None, dt.date(1969, 12, 31)],
        "time": [dt.datetime(2020, 3, 4, 10), None, dt.datetime(2021, 1, 1, 0, 0, 1)],
    }
    frame = og.read(TESTS / "reference" / "files.rds")
    assert frame.to_dict(as_series=False) == expected
    assert frame["dose"].dtype == pl.Enum(["low", "high"])


def test_json_lines_keep_dates_and_pythons_nan_and_are_not_retyped():
    rows = """{"x": 1, "day": "2020-03-04", "at": "2020-03-04T10:00:00.5", "zip": "007"}
              {"x": NaN, "day": null, "at": "2020-03-05T00:00:00.0", "zip": "010"}"""
    frame = og.read(io.BytesIO(rows.encode("utf-8-sig")))
    assert frame.row(0) == (
        1,
        dt.date(2020, 3, 4),
        dt.datetime(2020, 3, 4, 10, 0, 0, 500000),
        "007",
    )
    assert frame["x"].to_list() == [1, None]
    with pytest.raises(og.OgiveError, match="x.* from number to string in row"):
        og.read(io.StringIO(rows.replace("NaN", '"n/a"')))
    assert og.read(io.StringIO('{"x":NaN,"d":"25/03/2020","s":": NaN,"}')).row(0) == (
        None,
        dt.date(2020, 3, 25),
        ": NaN,",
    )
    with pytest.warns(og.OgiveWarning, match="day or the month"):
        assert og.read(io.StringIO('{"d":"04/03/2020"}'))["d"].dtype == pl.String


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_reading_in_a_forked_process(tmp_path):
    FRAME.write_csv(path := tmp_path / "t.csv")
    assert_frame_equal(og.read(path), FRAME)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: sys.exit(og.read(path).height), daemon=True
    )
    child.start()
    child.join(60)
    assert child.exitcode == 3
