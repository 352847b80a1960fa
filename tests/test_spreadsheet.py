import csv
import io

from hypothesis import example, given
from hypothesis import strategies as st

from coldpost.spreadsheet import csv_of


@given(st.text('=+-@;,\t\r\n "a', max_size=8))
@example("a;=cmd")
def test_no_text_becomes_a_formula_under_any_delimiter_and_numbers_stay(text):
    written = csv_of(["number", "text"], [{"number": 1.5, "text": text}])
    for delimiter in ",;\t":
        cells = [cell for row in csv.reader(io.StringIO(written), delimiter=delimiter) for cell in row]
        assert not any(cell.lstrip().startswith(tuple("=+-@")) for cell in cells)
    assert csv_of(["a", "b"], [{"a": -1.5, "b": "mm-1"}]) == "a,b\n-1.5,mm-1\n"
