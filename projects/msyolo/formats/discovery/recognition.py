"""From the path that a user gives to the one way of reading it.

The path is a dataset's folder, a COCO `.json` or a YOLO `.yaml`. Where a folder can be read in several ways, the path
of one of its label folders or files chooses, so a single string always stands for a dataset.
"""

from contextlib import suppress
from pathlib import Path

from msyolo.errors import UserError
from msyolo.formats.discovery import data_yaml
from msyolo.formats.discovery.folders import LABEL_FOLDER, Folders, find_folders
from msyolo.formats.discovery.layout import Source
from msyolo.formats.discovery.listing import first, names, subfolders
from msyolo.formats.parsers import coco, dior, dota, hrsc, nwpu, ssdd, voc, yolo
from msyolo.formats.parsers.xmlfile import XmlFile
from msyolo.formats.text import LineError, some
from msyolo.imagery.images import IMAGE_SUFFIXES

_LAYOUTS = """
  dota: images/ and labelTxt/*.txt
  yolo: images/ and labels/*.txt, or a data.yaml
  voc, rolabelimg, ssdd: JPEGImages/ and Annotations/*.xml, or .xml files beside the images
  dior-r: JPEGImages-trainval/ and Annotations/Oriented Bounding Boxes/
  hrsc2016: FullDataSet/ and ImageSets/
  coco: a .json file, and its images in a folder beside it
  nwpu: positive image set/ and ground truth/"""
_DEPTH = 3
_MAX_SUGGESTIONS = 50


def recognise(path: Path) -> tuple[Source, list[str]]:
    """The source that an absolute path stands for, and notes for the user."""
    if not path.exists():
        raise UserError(f"The dataset {'file' if path.suffix else 'folder'} {path} does not exist.")
    if path.is_file() and path.suffix.lower() == ".json":
        return coco.of_file(path), []
    found = _chosen(path)
    if not found and path.is_file():
        if path.suffix.lower() in data_yaml.SUFFIXES:
            return yolo.of_yaml(path), []
        raise UserError(f"{path} is a file, but not a COCO .json or a YOLO .yaml. Give the dataset's folder.")
    found = found or _search(path)
    usual = [source for source in found if not source.secondary] or found
    if usual[1:]:
        choices = "".join(f"\n  {source.format}: {source.paths[0]}" for source in usual)
        raise UserError(
            f"{path} can be read in more than one way. To choose, give one of these paths instead:{choices}"
        )
    (source,) = usual
    others = [str(other.paths[0]) for other in found if other is not source]
    note = f"The labels are those of {source.paths[0]}. To read others, give their path: {some(others)}."
    return source, [note] if others else []


def _sources(root: Path) -> list[Source]:
    xml = dior.find(root) or hrsc.find(root) or [_xml_source(folders) for folders in find_folders(root, ".xml")]
    found = [*xml, *nwpu.find(root), *coco.find(root)]
    texts = [(folders, dota.fits(folders)) for folders in find_folders(root, ".txt")]
    # Roboflow's export of DOTA text comes with a data.yaml too.
    yamls = [root / "data.yaml"] if all(is_dota for _, is_dota in texts) else []
    for folders, is_dota in texts:
        if is_dota:
            source = folders.source("dota", dota.parse)
            found.append(source._replace(paths=[*source.paths, *yamls]))
        else:
            found += yolo.sources(folders)
    return found


def _xml_source(folders: Folders) -> Source:
    for path in folders.examples():
        with suppress(LineError, OSError):
            if len(XmlFile(path, hrsc.ROOT_TAG).root):
                return hrsc.source(folders)
        with suppress(LineError, OSError):
            if name := voc.dialect(path):
                return folders.source(name, voc.parse)
    return folders.source("voc", voc.parse)


def _chosen(path: Path) -> list[Source]:
    """The sources of the outermost dataset that `path` is a label folder or file of."""
    folder_names = [part.casefold() for part in path.parts[-2:]]
    named = any(
        LABEL_FOLDER.fullmatch(name) or name in (*dior.LABEL_FOLDERS, nwpu.LABEL_FOLDER) for name in folder_names
    )
    for root in reversed(path.parents[:_DEPTH]) if named or path.is_file() else ():
        with suppress(OSError, UserError):  # a folder above the dataset is none of our business
            if found := [source for source in _sources(root) if any(_chooses(path, own) for own in source.paths)]:
                return found
    return []


def _chooses(path: Path, own: Path) -> bool:
    """Whether `path` is a source's `own`, or the label folder around it, or a label file of the same kind beside it."""
    if own.suffix.lower() in (".txt", ".xml") and own.is_file():
        return (path.parent, path.suffix) == (own.parent, own.suffix)
    return path == own or (path == own.parent and bool(LABEL_FOLDER.fullmatch(path.name.casefold())))


def _unwrapped(folder: Path) -> Path | None:
    """The folder within, where an archive has unpacked into one."""
    inner = subfolders(folder)
    if len(inner) == 1 and not names(folder, IMAGE_SUFFIXES):
        return next(iter(inner.values()))
    return first(inner, ssdd.LEVELS)


def _search(path: Path) -> list[Source]:
    """The sources in a folder, or in what it wraps, or else an error that says what it holds."""
    folder: Path | None = path
    for _ in range(_DEPTH + 1):
        if folder is None:
            break
        if found := _sources(folder) or [yolo.of_yaml(each) for each in data_yaml.find_yamls(folder)]:
            return found
        last, folder = folder, _unwrapped(folder)
    inside = []
    for inner in list(subfolders(last).values())[:_MAX_SUGGESTIONS]:
        with suppress(OSError, UserError):
            inside += [f"\n  {source.format}: {inner}" for source in _sources(inner)[:1]]
    if inside:
        raise UserError(f"{path} is not a dataset itself. Give one of those inside it:{''.join(inside)}")
    held = some(names(path)) or "nothing"
    raise UserError(f"{path} is not a dataset in a known layout. It holds {held}. Expected one of:{_LAYOUTS}")
