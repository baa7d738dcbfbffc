import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ckptscope.render.as_csv import csv_bytes
from ckptscope.render.escaping import printable


def read_back(cells):
    return list(csv.reader(io.StringIO(csv_bytes(["name"], [[cell] for cell in cells]).decode("utf-8-sig"))))[1:]


@pytest.mark.parametrize(
    "name", ["=1+1", " +a", "-a", "@a", "'a", "007", "1.10", "1e-5", "2024-01-02", "mar-1", "TRUE"]
)
def test_what_a_spreadsheet_would_run_or_convert_is_guarded(name):
    assert read_back([name]) == [["'" + name]]


def test_numbers_and_plain_names_stay_as_they_are():
    assert csv_bytes(["a"], [["ckpt-1", -1.5, None, "2024/run"]]) == b'"a"\r\n"ckpt-1",-1.5,"","2024/run"\r\n'
    assert csv_bytes(["é"], []).startswith(b"\xef\xbb\xbf")


@given(st.text(st.sampled_from('=+-@\t\r\n",; 1') | st.characters()))
def test_any_name_is_one_cell_and_no_formula(name):
    ((cell,),) = read_back([name])
    assert cell.removeprefix("'") == printable(name)
    assert not cell.lstrip().startswith(tuple("=+-@"))
