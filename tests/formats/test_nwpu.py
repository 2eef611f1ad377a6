import pytest

from msyolo.errors import UserError
from msyolo.formats import read_dataset


def test_negatives_are_background_with_their_own_hold_out(folder):
    files = {f"{kind} image set/{i:03}.jpg": None for kind in ("positive", "negative") for i in range(1, 7)}
    files["ground truth/001.txt"] = "(1,2),(30,40),1"
    data = read_dataset(folder(files | {"ground truth/005.txt": "( 72, 5),(133,69),10 \r\n\r\n"}))
    positive, negative = data.split("test")
    assert (positive.name, negative.name, len(negative.labels)) == ("005", "negative_005", 0)
    assert positive.polygons.tolist() == [[[72, 5], [133, 5], [133, 69], [72, 69]]]
    assert data.classes[positive.labels[0]] == "vehicle"
    assert len(data.split("train")) == 10


@pytest.mark.parametrize("line", ["(1,2),(3,4),0", "(1,2),(3,4),11", "(1,2),(3,4),1.5", "(1,2),(3,4)", "(1,x),(3,4),1"])
def test_bad_lines(folder, line):
    with pytest.raises(UserError, match=r"001\.txt:2: "):
        read_dataset(folder({"positive image set/001.jpg": None, "ground truth/001.txt": f"(1,2),(3,4),1\n{line}"}))


def test_the_split_goes_by_number_whichever_files_are_there(folder):
    stems = ["002", "005", "007", "010", "011", "extra5"]
    files = {f"{kind} image set/{stem}.jpg": None for kind in ("positive", "negative") for stem in stems}
    data = read_dataset(folder(files | {f"ground truth/{stem}.txt": "(1,2),(30,40),1" for stem in stems}))
    assert [sample.name for sample in data.split("test")] == ["005", "010", "negative_005", "negative_010"]
    assert (len(data.split("train")), data.held_out) == (8, None)
