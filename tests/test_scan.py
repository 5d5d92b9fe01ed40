import csv
import gc
import gzip
import io
import os
import pickle

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings, strategies as st
from polars.testing import assert_frame_equal

import ogive as og
from ogive.data.files import chunks, locate, retrying, scan, scans
from ogive.data.files.parsing import has_shape

ROWS = 3000
FRAME = pl.DataFrame(
    {
        "k": np.arange(ROWS),
        "x": np.random.default_rng(1).normal(size=ROWS),
        "g": ['a, "b"\nc', "d", None] * (ROWS // 3),
    }
)


@pytest.fixture(autouse=True)
def everything_is_large(monkeypatch):
    monkeypatch.setattr(scans, "SMALL_BYTES", 0)
    monkeypatch.setattr(scans, "SMALL_VALUES", 0)
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 4000)
    monkeypatch.setattr(scans, "BATCH_VALUES", 1)


def streamed(table, columns=None):
    batches = list(table.batches(columns))
    assert table.in_memory is None
    assert len(batches) > 1
    return pl.concat(batches, how="vertical_relaxed")


@pytest.mark.parametrize("name", ["t.csv", "t.csv.gz", "utf16.csv", "t.parquet", "lazy"])
def test_batches_hold_the_table(tmp_path, name):
    path = tmp_path / name
    text = FRAME.write_csv()
    path.write_bytes(text.encode("utf-16" if name == "utf16.csv" else "utf-8"))
    if name == "t.csv.gz":
        path.write_bytes(gzip.compress(text.encode()))
    if name == "t.parquet":
        FRAME.write_parquet(path)
    table = scan(FRAME.lazy() if name == "lazy" else path)
    assert_frame_equal(streamed(table, ["g", "k"]), FRAME["g", "k"])
    assert_frame_equal(streamed(table), FRAME, check_exact=True)
    assert table.schema == FRAME.schema
    assert sum(batch.height for batch in table.batches([])) == ROWS
    with pytest.raises(og.OgiveError, match="'z' is not in the data"):
        next(table.batches(["z"]))


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_folders_and_globs_with_empty_parts_and_differing_types(tmp_path, suffix):
    frame = FRAME.with_columns(pl.col("k").cast(pl.Float64))
    frame[-1, "k"] = 0.5
    pieces = {1: frame[:0], 2: FRAME[:1500], 10: frame[1500:]["x", "g", "k"]}
    for number, piece in pieces.items():
        getattr(piece, f"write_{suffix}")(tmp_path / f"part-{number}.{suffix}")
    (tmp_path / "_SUCCESS").touch()
    (tmp_path / f"part-3.{suffix}").touch()
    for where in (tmp_path, tmp_path / f"*.{suffix}"):
        assert_frame_equal(streamed(scan(where)), frame)
        assert_frame_equal(og.read(where), frame)
    getattr(FRAME.drop("x"), f"write_{suffix}")(tmp_path / f"part-4.{suffix}")
    with pytest.raises(og.OgiveError, match="part-4.* differ in the columns 'x'"):
        scan(tmp_path)


def test_folder_names_give_columns(tmp_path):
    for year, piece in ((2020, FRAME[:10]), (2021, FRAME[10:])):
        (tmp_path / f"year={year}").mkdir()
        piece.write_parquet(tmp_path / f"year={year}" / "0.parquet")
    assert streamed(scan(tmp_path), ["year"])["year"].to_list() == [2020] * 10 + [2021] * (
        ROWS - 10
    )
    assert scan(tmp_path).schema == og.read(tmp_path).schema == {**FRAME.schema, "year": pl.Int64}


def test_parquet_keeps_the_order_of_levels(tmp_path):
    frame = pl.DataFrame({"g": ["z", "a"] * ROWS}, {"g": pl.Enum(["z", "m", "a"])})
    frame.write_parquet(tmp_path / "t.parquet")
    assert_frame_equal(streamed(scan(tmp_path / "t.parquet")), frame)


def late(tmp_path, value, early="1"):
    path = tmp_path / "t.csv"
    path.write_text("a,b\n" + f"{early},2\n" * ROWS + f"{value},2\n")
    return path


@pytest.mark.parametrize("value", ["2.5", "n/a", '"1,000.5"', " 7 "])
def test_a_late_value_is_read_as_in_memory(tmp_path, value):
    path = late(tmp_path, value)
    table = scan(path)
    assert_frame_equal(retrying(lambda: streamed(table)), og.read(path))
    table = scan(path)
    assert {table.schema["a"]} == {batch["a"].dtype for batch in table.batches()}


def test_late_text_stops_the_pass_and_the_next_has_it_right(tmp_path):
    table = scan(late(tmp_path, "oops"))
    assert streamed(table, ["b"]).height == ROWS + 1
    with pytest.raises(og.OgiveError, match="'oops' in row 3,001"):
        streamed(table, ["a"])
    with pytest.warns(og.OgiveWarning, match="read as text"):
        assert streamed(table, ["a"])["a"][[0, -1]].to_list() == ["1", "oops"]


def test_an_ambiguous_column_matters_only_when_used(tmp_path):
    table = scan(late(tmp_path, "01/02/2020", early="03/04/2020"))
    assert streamed(table)["a"].dtype == pl.String
    with pytest.raises(og.OgiveError, match="day_first"):
        streamed(scan(tmp_path / "t.csv"), ["a"])


def test_a_late_ragged_row_is_named_by_its_line(tmp_path):
    with pytest.raises(og.OgiveError, match="Line 3,002 "):
        streamed(scan(late(tmp_path, "1,2")), ["a"])


def test_small_inputs_are_held_in_memory(tmp_path, monkeypatch):
    monkeypatch.undo()
    FRAME.write_csv(tmp_path / "t.csv")
    FRAME.write_parquet(tmp_path / "t.parquet")
    for source in (tmp_path / "t.csv", tmp_path / "t.parquet", FRAME.lazy()):
        assert_frame_equal(scan(source).in_memory, FRAME)


@pytest.mark.parametrize("change", ["rewrite", "remove", "add"])
def test_changed_files_are_refused(tmp_path, change):
    path = late(tmp_path, "1")
    table = scan(tmp_path)
    table.check_unchanged()
    if change == "rewrite":
        os.utime(late(tmp_path, "2"), ns=(1, 1))
    elif change == "remove":
        path.unlink()
    else:
        (tmp_path / "u.csv").write_text("a,b\n1,2\n")
    with pytest.raises(og.OgiveError, match="changed since"):
        table.check_unchanged()


def test_a_query_that_gives_other_rows_is_refused(tmp_path):
    path = tmp_path / "t.csv"
    FRAME.write_csv(path)
    table = scan(pl.scan_csv(path))
    streamed(table, ["x"])
    FRAME.reverse().write_csv(path)
    with pytest.raises(og.OgiveError, match="changed since"):
        streamed(table, ["x"])


@settings(max_examples=300, deadline=None, derandomize=True, database=None)
@given(
    st.lists(
        st.lists(st.sampled_from(["", "x" * 30, ",", '"\n']), min_size=2, max_size=4),
        min_size=1,
        max_size=6,
    )
)
def test_the_shape_of_a_chunk_agrees_with_counting_fields(rows):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    expected = all(len(row) == 3 for row in rows)
    assert has_shape(text.getvalue().encode(), ",", '"', len(rows), 3) == expected


def test_cells_as_they_were_written():
    table = scan(io.StringIO('"";"zip";"x"\n"a";007;1,50\n"b";010;NA\n'))
    assert table.as_written("row").collect().rows() == [("a", "007", "1,50"), ("b", "010", "NA")]
    assert (table.style.mark, table.collect().rows()) == (",", [(7, 1.5), (10, None)])


def test_a_long_pipe_goes_through_a_temporary_file(monkeypatch):
    monkeypatch.setattr(locate, "_MOST_HELD_BYTES", 1000)
    table = scan(io.StringIO(FRAME.write_csv()))
    assert_frame_equal(streamed(table), FRAME)
    (path,) = table.paths
    del table
    gc.collect()
    assert not path.exists()


def test_a_scan_can_be_pickled(tmp_path):
    table = scan(late(tmp_path, "2.5"))
    assert_frame_equal(streamed(pickle.loads(pickle.dumps(table))), streamed(table))


def test_only_a_bare_parquet_query_is_read_as_its_file(tmp_path):
    path = tmp_path / "t.parquet"
    FRAME.write_parquet(path)
    assert scan(pl.scan_parquet(path)).paths == (path,)
    for query in (
        pl.scan_parquet(path, n_rows=2000),
        pl.scan_parquet(path, row_index_name="row"),
        pl.scan_parquet([path, path]),
        pl.scan_parquet(path).filter(pl.col("k") > 5),
    ):
        assert_frame_equal(scan(query).collect(), query.collect())


@pytest.mark.parametrize(("padding", "is_kept"), [(" " * 20, True), ("", False)])
def test_a_medium_file_is_parsed_once_if_it_fits(padding, is_kept, tmp_path, monkeypatch):
    path = tmp_path / "medium.csv"
    path.write_text("a,b,c\n" + f"1,2,x{padding}\n" * 2000 + "1.5,2,x\n")
    monkeypatch.setattr(scans, "SMALL_BYTES", path.stat().st_size // 2)
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 4000)
    table = scan(path)
    first = table.collect(["a", "b"])
    assert len(pickle.dumps(table)) < 10_000
    monkeypatch.setattr("ogive.data.files.text.parse", lambda *_: 1 / 0)
    if is_kept:
        assert pl.concat(table.batches(["b", "a"])).equals(first["b", "a"])
    else:
        with pytest.raises(ZeroDivisionError):
            table.collect(["a"])
