"""However a table was saved, it gives the clean file's numbers or a message with the place."""

import datetime

import h5py
import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy.io import savemat

from flapbench.protocols.errors import InputError

from .rig import SHARED, load, needs_shared, samples, text, values

CLEAN = values()
TIMES = np.arange(len(CLEAN)) / 100
FRAME = pd.DataFrame({"t": TIMES, "x": CLEAN[:, 0], "f": CLEAN[:, 1]})
finite = st.floats(-1e99, 1e99)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    rows=st.lists(st.tuples(finite, finite), min_size=2, max_size=12),
    marks=st.sampled_from([",.", ";.", ";,", "\t.", "\t,", " .", " ,", "|."]),
    order=st.permutations(range(4)),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    end=st.sampled_from(["\n", "\r\n", "\r"]),
    options=st.sets(st.sampled_from(["title", "units", "blank", "quotes", "case", "pad", "trail"])),
)
def test_any_way_of_saving(tmp_path_factory, rows, marks, order, encoding, end, options):
    delimiter, decimal = marks
    header = ["T", "X", "F", "Größe"] if "case" in options else ["t", "x", "f", "Größe"]
    table = [header, *([["s", "°", "1/s", "-"]] if "units" in options else [])]
    for index, row in enumerate(rows):
        table.append([*(repr(v).replace(".", decimal) for v in (index / 4, *row)), "ok"])
    quote = '"' * ("quotes" in options)
    gap = delimiter + " " * ("pad" in options)
    lines = [gap.join(quote + row[i] + quote for i in order) for row in table]
    lines = [line + delimiter * ("trail" in options) for line in lines]
    if "blank" in options:
        lines.insert(-1, "  ")
    title = ['Rig 3, "left" wing; x f', "Rate,100", ""] if "title" in options else []
    data = load(
        tmp_path_factory.mktemp("any"),
        end.join(title + lines).encode(encoding),
        keep_outliers=["x", "f"],
    )
    assert_array_equal(samples(data), rows)
    assert data.items[0].cuts == ()


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.text('0123456789.,;\t "\n#-:eé', max_size=60), st.booleans())
def test_any_text_is_read_or_refused_by_us(tmp_path_factory, junk, header):
    content, keys = (f"t,x,f\n0,1,2\n{junk}", {}) if header else (junk, {"columns": [*"txf"]})
    try:
        data = load(tmp_path_factory.mktemp("junk"), content, **keys)
    except InputError as error:
        assert "a.csv" in str(error) and error.__cause__ is None
    else:
        assert np.isfinite(samples(data)).all()


def workbook(path, **sheets):
    with pd.ExcelWriter(path) as book:
        for name, frame in sheets.items():
            frame.to_excel(book, sheet_name=name, index=False, startrow=2, startcol=1)


def matlab_73(path):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name in FRAME:
            file.create_dataset(name, data=[FRAME[name]]).attrs["MATLAB_class"] = np.bytes_(
                "double"
            )
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


@pytest.mark.parametrize(
    ("name", "save", "keys"),
    [
        ("a.xlsx", lambda p: workbook(p, Notes=pd.DataFrame({"by": ["me"]}), Data=FRAME), {}),
        ("a.xlsx", lambda p: workbook(p, A=FRAME * 2, B=FRAME), {"sheet": "B"}),
        ("a.parquet", FRAME.to_parquet, {}),
        ("a.parquet", FRAME.assign(t=pd.to_datetime(TIMES, unit="s", utc=True)).to_parquet, {}),
        ("a.parquet", FRAME.assign(t=pd.to_timedelta(TIMES, unit="s")).to_parquet, {}),
        ("a.mat", lambda p: savemat(p, FRAME.to_dict("list"), do_compression=True), {}),
        ("a.mat", lambda p: savemat(p, {"log": FRAME.to_numpy()}), {"columns": [*"txf"]}),
        (
            "a.mat",
            lambda p: savemat(p, {"s": {"t": TIMES, "q": CLEAN}}),
            {"time": "s.t", "kinematics": "s.q_1", "loads": "s.q_2"},
        ),
        ("a.mat", matlab_73, {}),
        ("a.npy", lambda p: np.save(p, FRAME), {"columns": [*"txf"]}),
        ("a.txt", lambda p: np.savetxt(p, FRAME, header="t x f"), {}),
        ("a.txt", lambda p: np.savetxt(p, FRAME, footer="done"), {"columns": [*"txf"]}),
        ("a.csv", FRAME.to_csv, {}),
        ("a.csv", FRAME[::-1].to_csv, {}),
        (
            "a.csv",
            lambda p: FRAME.to_csv(p, header=[0, 1, 2], index=False),
            {"columns": [*"txf"], "header_row": 1},
        ),
        ("a.csv", lambda p: FRAME.to_csv(p, encoding="utf-16-be"), {"encoding": "utf-16-be"}),
    ],
)
def test_formats_share_the_clean_fingerprint(tmp_path, name, save, keys):
    clean = load(tmp_path, text(CLEAN))
    save(tmp_path / name)
    data = load(tmp_path, files=name, **keys)
    assert_array_equal(samples(data), CLEAN)
    assert (data.info.fingerprint, data.info.rate_hz) == (clean.info.fingerprint, 100)


@pytest.mark.parametrize(
    ("rows", "keys", "expected"),
    [
        ("0,5;1.234\n1,5;2.345", {}, [[0.5, 1234], [1.5, 2345]]),
        ("0.5;1,234\n−1.5;2,345.5", {}, [[0.5, 1234], [-1.5, 2345.5]]),
        ("0,500;1\xa0234,5\n1,500;2,345", {}, [[0.5, 1234.5], [1.5, 2.345]]),
        ("1,234;5\n2,345;6", {"decimal": ","}, [[1.234, 5], [2.345, 6]]),
        ("1,234;5\n2,345;6", {"decimal": "."}, [[1234, 5], [2345, 6]]),
        (
            "100000000.000001;1e-6\n100000000.000002;2e-6",
            {},
            [[1e8 + 1e-6, 1e-6], [1e8 + 2e-6, 2e-6]],
        ),
    ],
)
def test_decimal_marks(tmp_path, rows, keys, expected):
    assert_array_equal(samples(load(tmp_path, f"x;f\n{rows}", time=None, **keys)), expected)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("t;x;f\n0;1,234;5\n1;2,345;6", r"row 2, column 'x': '1,234' is ambiguous"),
        ("t;x;f\n0;1,5;5,5\n1;2.5;6,5", r"row 3, column 'x': '2.5' is not a number"),
        ("title\n\nt,x,f\n0,1,2\n\n1,3 N,4", r"row 6, column 'x': '3 N' is not a number"),
        ("t,x,f\n0,1,2\n1,3,5,4", "row 3: 4 cells for 3 columns"),
        ("t [s] x f\n0 1 2\n1 3 4", "row 2: 3 cells for 4 columns"),
        ('t,x,f,note\n0,1,2,"oops\n1,2,3,\n2,3,4,', "row 2: a quote"),
        ("t,x,f\n0,1,2\n1,-inf,4", "row 3, channel 'x': the value is infinite"),
        ("t,x,f\n0,1,2\n1,2,1.79e308", "row 3, channel 'f': the value is infinite"),
        ("t,x,f\n0,1,\n1,2,NaN", "channel 'f' has no values"),
        ("t,x,ff\n0,1,2\n1,2,3", "unknown column 'f'. Did you mean 'ff'"),
        ("t,x,f,x\n0,1,2,3", "columns 2 and 4 are both 'x'"),
        (text(CLEAN, np.r_[1:21, 0, 21:40]), "row 22, column 't': '0' is earlier"),
        ("t,x,f\n0,1,2\n0,1,3", "is the time of every row"),
        ("0,1,2\n1,2,3", "no header row"),
        ("t,x,f\n", "no rows of numbers"),
        ("", "the file is empty"),
        ("\0\1\2", "not text"),
    ],
)
def test_messages_name_the_place(tmp_path, content, message):
    with pytest.raises(InputError, match=rf"a\.csv.*{message}"):
        load(tmp_path, content)


def test_names_that_differ_only_in_case(tmp_path):
    data = load(tmp_path, "F,f\n1,2\n3,4", time=None, kinematics="f", loads="F")
    assert_array_equal(samples(data), [[2, 1], [4, 3]])


def test_workbook_rows_times_and_sheets(tmp_path):
    book = openpyxl.Workbook()
    for row in [
        ["t", "x", "f"],
        [],
        *([datetime.time(9, 0, i // 2, i % 2 * 500_000), i, -i] for i in range(6)),
    ]:
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    assert load(tmp_path, files="*.xlsx").info.rate_hz == 2
    book.copy_worksheet(book.active)
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(InputError, match="choose one with `sheet`"):
        load(tmp_path, files="*.xlsx")
    book.active["B5"] = "oops"
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(InputError, match="row 5, column 'x': 'oops'"):
        load(tmp_path, files="*.xlsx", sheet="Sheet")


@needs_shared
def test_files_as_instruments_saved_them(tmp_path):
    def read(name, **keys):
        return load(tmp_path, files=str(SHARED / "as-saved" / name), **{"time": None} | keys)

    plate = read("forceplate_title_rows.forces", kinematics="#Sample", loads=["FX1", "MZ4"])
    assert_array_equal(samples(plate)[[0, -1]], [[1, 0, 0], [1092, 0, -4512.05]])
    assert len(samples(plate)) == 1092
    labview = read("labview_3ch.lvm", kinematics="F", loads=["m_1", "m_2"])
    assert_array_equal(samples(labview)[0], [0.052530, 0.234571, 0.244440])
    assert labview.items[0].cuts == ()
    with pytest.raises(InputError, match="have no stamp in 'X_Value'"):
        read("labview_3ch.lvm", kinematics="F", loads="m_1", time="X_Value")
    assert_array_equal(
        samples(read("semicolon_no_header.csv", columns=[*"txf"]))[0], [3.823, 7.646]
    )
    with pytest.raises(InputError, match=r"row 11, column 't': '1\.002\.000'"):
        read("semicolon_no_header.csv", columns=[*"txf"], time="t")
