"""The Pascal VOC folder layout and XML, on which SSDD and DIOR-R build."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from msyolo.errors import UserError
from msyolo.formats.images import IMAGE_SUFFIXES
from msyolo.formats.labels import Label, LineError, difficulty, numbers, read_bytes, read_lines, some
from msyolo.formats.layout import SPLIT_NAMES, Entry, Layout, child, files_by_stem, hold_out, missing_image


def layout(
    root: Path,
    images: Sequence[Path],
    labels: Path,
    box_tag: str,
    corner_tags: Sequence[str],
    classes: Sequence[str] = (),
) -> Layout:
    """The splits that `ImageSets/Main/*.txt` list, or else the hold-out.

    An `<object>` has its eight coordinates in the `corner_tags` inside `box_tag`.
    """
    parse = partial(_read_objects, box_tag=box_tag, corner_tags=corner_tags)
    label_files = files_by_stem(labels, (".xml",))
    entries = {
        stem: Entry(stem, image, label_files.get(stem))
        for folder in images
        for stem, image in files_by_stem(folder, IMAGE_SUFFIXES).items()
    }
    image_sets = child(root, "ImageSets")
    lists = child(image_sets or root, "Main") or image_sets
    splits = {
        split: _read_list(path, entries, images)
        for split, names in SPLIT_NAMES.items()
        if (path := child(lists, *(f"{name}.txt" for name in names)))
    }
    if not splits:
        for stem, label_file in label_files.items():
            if stem not in entries:
                raise UserError(f"{label_file}: {missing_image(stem, images)} Add it, or remove this file.")
        return Layout(hold_out(list(entries.values())), parse, classes, held_out=True)
    listed = {entry.name for found in splits.values() for entry in found}
    unlisted = sorted((entries.keys() | label_files.keys()) - listed)
    notes = [f"Files that no list in {lists} names are left out ({len(unlisted)}): {some(unlisted)}."]
    return Layout(splits, parse, classes, notes if unlisted else [])


def _read_list(path: Path, entries: dict[str, Entry], images: Sequence[Path]) -> list[Entry]:
    found = {}
    for line, name in read_lines(path):
        stem = Path(name).stem if name not in entries and name.lower().endswith(IMAGE_SUFFIXES) else name
        if stem not in entries:
            raise LineError(path, line, f"{missing_image(stem, images)} Add it, or remove this line.")
        found[stem] = entries[stem]
    return list(found.values())


def _read_objects(path: Path, width: int, height: int, box_tag: str, corner_tags: Sequence[str]) -> list[Label]:
    root, lines = _parse(path)

    def find(parent: Element, tag: str) -> Element:
        element = parent.find(tag)
        if element is None:
            raise LineError(path, lines[parent], f"<{parent.tag}> has no <{tag}>.")
        return element

    if root.tag != "annotation":
        raise LineError(path, lines[root], f"expected <annotation>, found <{root.tag}>.")
    declared = [root.findtext(f"size/{side}", "").strip() for side in ("width", "height")]
    if width != height and declared == [str(height), str(width)]:
        raise LineError(
            path,
            lines[find(root, "size")],
            f"these labels are for a {height} x {width} image, but it is {width} x {height} when shown upright. "
            "Remove the image's EXIF orientation, or correct <size>.",
        )
    labels = []
    for item in root.iter("object"):
        name = (find(item, "name").text or "").strip()
        if not name:
            raise LineError(path, lines[item], "the object's <name> is empty.")
        box = find(item, box_tag)
        cells = [find(box, tag) for tag in corner_tags]
        corners = [numbers([cell.text or ""], path, lines[cell])[0] for cell in cells]
        flag = item.find("difficult")
        difficult = flag is not None and difficulty((flag.text or "").strip() or "0", path, lines[flag])
        labels.append(Label(name, corners, difficult, lines[item]))
    return labels


def _parse(path: Path) -> tuple[Element, dict[Element, int]]:
    """The tree, and the line of each element, which ElementTree's own parser does not keep."""
    parser, builder = expat.ParserCreate(), TreeBuilder()
    lines = {}

    def start(tag: str, attributes: dict[str, str]) -> None:
        lines[builder.start(tag, attributes)] = parser.CurrentLineNumber

    def refuse_entity(*_: object) -> None:
        raise LineError(path, parser.CurrentLineNumber, "XML entities are not expanded. Remove the declaration.")

    parser.buffer_text = True
    parser.StartElementHandler = start
    parser.EndElementHandler = builder.end
    parser.CharacterDataHandler = builder.data
    parser.EntityDeclHandler = refuse_entity
    data = read_bytes(path)
    try:
        parser.Parse(data if data.strip() else b"<annotation/>", True)  # an empty file is background
    except expat.ExpatError as error:
        problem = f"cannot read the XML: {expat.ErrorString(error.code)}. It must be well formed, and saved as UTF-8."
        raise LineError(path, error.lineno, problem) from None
    except UserError:
        raise
    except (ValueError, LookupError):
        raise LineError(path, 1, "the declared encoding is not supported. Save the file as UTF-8.") from None
    return builder.close(), lines
