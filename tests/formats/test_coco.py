import json
import random

import numpy as np
import pytest
from shapely import MultiPoint, Polygon

from msyolo.errors import UserError
from msyolo.formats import read_dataset
from msyolo.formats.check.checks import check

BOX = {"bbox": [10, 20, 40, 20]}
CORNERS = [[10, 20], [50, 20], [50, 40], [10, 40]]


def coco(*objects, name="a.jpg", indent=None, **replaced):
    content = {
        "info": {"description": 'a "{" too'},
        "categories": [{"id": 7, "name": "ship"}],
        "images": [{"id": 3, "file_name": name, "width": 200, "height": 100}],
        "annotations": [{"id": i, "image_id": 3, "category_id": 7} | item for i, item in enumerate(objects or [BOX])],
    }
    return json.dumps(content | replaced, indent=indent, ensure_ascii=False)


def read_one(folder, text):
    (sample,) = read_dataset(folder({"images/a.jpg": None, "set.json": text}) / "set.json").samples
    return sample


@pytest.mark.parametrize(
    ("item", "difficult"),
    [
        (BOX, False),
        (BOX | {"segmentation": [], "iscrowd": False, "image_id": "3"}, False),
        ({"bbox": ["10", "20", 40.0, 20], "segmentation": [[]], "attributes": {"rotation": 0.0}}, False),
        (BOX | {"segmentation": {"counts": "x", "size": [100, 200]}, "iscrowd": 1}, True),
        (BOX | {"ignore": 1}, True),
    ],
)
def test_boxes(folder, item, difficult):
    sample = read_one(folder, "\ufeff" + coco(item, indent=1).replace("\n", "\r\n"))
    assert (sample.polygons.tolist(), sample.difficult.tolist()) == ([CORNERS], [difficult])


def test_cvat_rotation(folder):
    sample = read_one(folder, coco({"bbox": [5, 17.5, 10, 5], "attributes": {"rotation": 36.87}}))
    np.testing.assert_allclose(sample.polygons, [[[7.5, 15], [15.5, 21], [12.5, 25], [4.5, 19]]], atol=0.01)


def test_polygons_become_their_minimum_area_rectangle(folder):
    outlines = np.random.default_rng(0).uniform(0, 100, (50, 2, 10))
    sample = read_one(folder, coco(*(BOX | {"segmentation": parts.tolist()} for parts in outlines)))
    for box, parts in zip(sample.polygons, outlines, strict=True):
        points = MultiPoint(parts.reshape(-1, 2))
        assert Polygon(box).area == pytest.approx(points.minimum_rotated_rectangle.area, rel=1e-3)
        assert Polygon(box).buffer(0.01).contains(points)


def test_classes_go_by_id_without_roboflows_group(folder):
    names = {10: ("dam", "ship"), 0: ("things", "none"), 7: ("ship", "things"), 2: ("油罐", "油罐")}
    text = coco(categories=[{"id": i, "name": name, "supercategory": group} for i, (name, group) in names.items()])
    data = read_dataset(folder({"a.jpg": None, "set.json": text}))
    assert (data.classes, data.samples[0].labels.tolist()) == (("油罐", "ship", "dam"), [1])


@pytest.mark.parametrize(
    ("labels", "images", "name"),
    [
        ("annotations/instances_{}2017.json", "{}2017/a.jpg", "a.jpg"),
        ("annotations/instances_{}.json", "images/{}/a.jpg", "a.jpg"),
        ("{}/_annotations.coco.json", "{}/a.jpg", "a.jpg"),
        ("{}/labels.json", "{}/data/a.jpg", "a.jpg"),
        ("{}/annotations/all.json", "{}/images/a.jpg", "images\\a.jpg"),
        ("{}.json", "pictures/{}/a.jpg", "pictures/{}/a.jpg"),
        ("{}.json", "{}_images/a.jpg", "a.jpg"),
        ("{}.json", "{}/a.jpg", "D:\\old\\a.jpg"),
    ],
)
def test_layouts_whose_splits_repeat_file_names(folder, labels, images, name):
    splits = ("train", "valid", "test")
    files = {labels.format(split): coco(name=name.format(split)) for split in splits}
    root = folder(files | {images.format(split): None for split in splits})
    for given in (root, root / labels.format("train")):
        data = read_dataset(given)
        assert [found[0].image for found in data.splits.values()] == [root / images.format(split) for split in splits]
        assert data.folder == root
    alone = read_dataset(root / labels.format("valid"))
    assert [sample.image for sample in alone.split(alone.default_test_split)] == [root / images.format("valid")]


def test_other_tasks_and_results_do_not_make_a_folder_ambiguous(folder):
    files = {f"annotations/{task}_train.json": coco() for task in ("instances", "captions", "person_keypoints")}
    root = folder(files | {"train/a.jpg": None, "results.json": json.dumps([BOX])})
    for given in (root, root / "annotations"):
        assert read_dataset(given).samples[0].label_file.name == "instances_train.json"


def test_a_missing_image_is_not_taken_from_another_split(folder):
    images = [{"id": i, "file_name": f"{i}.jpg"} for i in (3, 4)]
    files = {"train/3.jpg": None, "train/4.jpg": None, "val/3.jpg": None}
    with pytest.raises(UserError, match=r"val\.json:1: there is no image .*val/4\.jpg"):
        read_dataset(folder(files | {f"{split}.json": coco(images=images) for split in ("train", "val")}))


@pytest.mark.parametrize("images", ["images", "images/default", "set/positive image set"])
def test_images_lie_in_a_usual_folder_or_the_only_one_that_has_them_all(folder, images):
    text = coco(images=[{"id": i, "file_name": f"{i}.jpg"} for i in (3, 4)])
    files = {f"{images}/3.jpg": None, f"{images}/4.jpg": None, "set/negative image set/3.jpg": None}
    root = folder(files | {"annotations/instances_default.json": text})
    assert [sample.image.parent for sample in read_dataset(root).samples] == [root / images] * 2


def test_a_splits_folder_goes_before_a_shared_one_and_that_before_any_other(folder):
    images = ["images/a.jpg", "train_images/a.jpg", "drawn/train/a.jpg", "drawn/val/a.jpg"]
    root = folder(dict.fromkeys(images) | {"train.json": coco(), "val.json": coco()})
    assert [sample.image.parent for sample in read_dataset(root).samples] == [root / "train_images", root / "images"]


def test_two_folders_that_fit_equally_are_named(folder):
    with pytest.raises(UserError, match=r"any of .*night, .*sar\. Write the images' folder"):
        read_dataset(folder({"sar/a.jpg": None, "night/a.jpg": None, "set.json": coco()}))


def test_a_val_file_is_read_alone_where_no_file_trains(folder):
    root = folder({"val.json": coco(), "test.json": coco(name="b.jpg"), "images/a.jpg": None, "images/b.jpg": None})
    assert [sample.name for sample in read_dataset(root / "val.json").samples] == ["a"]


def test_a_file_without_annotations_is_an_unlabelled_split(folder):
    files = {"train.json": coco(), "test.json": coco(name="b.jpg", annotations=None)}
    data = read_dataset(folder(files | {"images/a.jpg": None, "images/b.jpg": None}))
    assert [sample.name for sample in data.unlabelled["test"]] == ["b"]


def test_every_bad_annotation_is_reported_at_its_line(folder):
    bad = [
        {"bbox": [1, 2, 3, 4, 0.5]},
        {"bbox": [1, 2, -3, 4]},
        {"bbox": [1, 2, float("nan"), 4]},
        {"segmentation": [[1, 2, 3, 4, 5, 6, 7]]},
        BOX | {"category_id": 8},
        BOX | {"image_id": 4},
    ]
    text = coco(*bad, BOX, indent=2)
    data, problems = check(folder({"a.jpg": None, "set.json": text}))
    assert len(data.samples[0].labels) == 1
    assert [text.splitlines()[each.line].strip() for each in problems] == [f'"id": {i},' for i in range(len(bad))]
    assert all(each.message.startswith(f"annotation '{i}': ") for i, each in enumerate(problems))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (coco(indent=1)[:-1], r"\d+: cannot read the JSON"),
        ("[" * 100_000, "1: cannot read the JSON"),
        (json.dumps([BOX]), "1: this is not a COCO dataset"),
        (coco(images={"a": 1}), ' "images" must be a list'),
        (coco(images=[{"id": 3}]), '1: expected an "id" and a "file_name"'),
        (coco(images=[{"id": 3, "file_name": name} for name in ("a.jpg", "b.jpg")]), "1: 'b.jpg' repeats the id"),
        (coco(images=[{"id": i, "file_name": "a.jpg"} for i in (3, 4)]), "1: .*another entry"),
        (coco(name="b.jpg"), " its images, such as 'b.jpg', are not in .*/images, nor all in another folder"),
        (coco({"bbox": [0.1, 0.2, 0.3, 0.4]}), "1: .*normalised"),
        (coco().replace('200, "height": 100', '100, "height": 200'), "1: .*EXIF"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_files(folder, text, message):
    with pytest.raises(UserError, match=rf"set\.json:{message}"):
        read_one(folder, text)


def test_any_value_anywhere_gives_finite_boxes_or_a_user_error(folder):
    rng, refused = random.Random(0), 0
    odd = [None, True, -1, 1e300, 10**400, "", "\0", "x" * 300, "\ud800", [], [[]], [None], [[1], 2], {}, {"a": []}]
    for _ in range(300):
        content = json.loads(coco(BOX | {"segmentation": [], "iscrowd": 0, "attributes": {}}))
        item = rng.choice([content, *(content[key][0] for key in ("images", "categories", "annotations"))])
        item[rng.choice(list(item))] = rng.choice(odd)
        try:
            assert np.isfinite(read_one(folder, json.dumps(content)).polygons).all()
        except UserError:
            refused += 1
    assert 0 < refused < 300
