import pytest

from msyolo.errors import UserError
from msyolo.formats import read_dataset

HEADER = "image,class,x1,y1,x2,y2,x3,y3,x4,y4"
ROW = "a.jpg,船,10.5,10,50,10,50,30,10.5,30"


@pytest.mark.parametrize(
    "text",
    [
        f"{HEADER}\n{ROW}",
        f"\ufeff{HEADER.upper()}\r\n\r\n{ROW}\r\n,,,,,,,,,\r\n",
        f"{HEADER}\r{ROW}\r".replace(",", ", "),
        f"{HEADER}\n{ROW}\n".replace(",", ";").replace(".5", ",5"),
        f'"note",{HEADER},difficult\n"two\nlines, too",{ROW},\n',
    ],
)
def test_a_table_as_spreadsheets_save_it(folder, text):
    data = read_dataset(folder({"images/a.jpg": None, "boxes.csv": text}))
    (sample,) = data.samples
    assert (data.format, data.classes) == ("csv", ("船",))
    assert sample.polygons.tolist() == [[[10.5, 10], [50, 10], [50, 30], [10.5, 30]]]


@pytest.mark.parametrize(
    ("row", "error"),
    [
        (ROW[:-3], "columns"),
        (ROW.replace("50", "nan"), "finite"),
        (ROW.replace("船", ""), "no class"),
        (ROW.replace("a.jpg", ""), "no image"),
        (ROW.replace("a.jpg", "b.jpg"), "no image"),
        (ROW + "0" * 200_000, "not valid CSV"),
    ],
    ids=range(6),
)
def test_a_bad_line_is_named(folder, row, error):
    with pytest.raises(UserError, match=rf"boxes\.csv:3: .*{error}"):
        read_dataset(folder({"a.jpg": None, "boxes.csv": f"{HEADER}\n{ROW}\n{row}\n"}))
