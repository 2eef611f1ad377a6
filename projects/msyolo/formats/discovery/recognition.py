"""From the path that a user gives to the one way of reading it.

The path is a dataset's folder, a YAML file, or a file that labels many images. Where a folder can be read in several
ways, the path of one of its label folders or files chooses, so a single string always stands for a dataset.
"""

from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from msyolo.errors import UserError
from msyolo.formats.discovery import data_yaml, described, yolo
from msyolo.formats.discovery.coco_files import families, family_of
from msyolo.formats.discovery.documents import load_documents
from msyolo.formats.discovery.folders import LABEL_FOLDER, Folders, find_folders
from msyolo.formats.discovery.layout import Layout, Source
from msyolo.formats.discovery.listing import files_in, first, names, subfolders
from msyolo.formats.gis import scenes, vectors
from msyolo.formats.parsers import dior, dota, hrsc, nwpu, ssdd, voc
from msyolo.formats.problems import Problems
from msyolo.formats.table import FORMATS, Format, format_of
from msyolo.formats.text import head, some
from msyolo.imagery.images import IMAGE_SUFFIXES

_LAYOUTS = f"""
  images/ and a folder such as labels/, labelTxt/ or Annotations/, with a label file for each image
  images, each beside its .txt, .xml, .json, .geojson, .gpkg or .shp file
  one COCO, CVAT, Label Studio or GIS file, with its images in a folder beside it
For any other arrangement, write a dataset.yaml such as this in the folder:{described.EXAMPLE}
The formats are {described.FORMAT_NAMES}."""
_DEPTH = 3
_MAX_SUGGESTIONS = 50
_ANY_VOC = Format(".xml", partial(voc.shows, "/*"))


def recognise(path: Path) -> tuple[Source, list[str]]:
    """The source that an absolute path stands for, and notes for the user."""
    if not path.exists():
        raise UserError(f"The dataset {'file' if path.suffix else 'folder'} {path} does not exist.")
    if path.is_file() and (source := _of_file(path)):
        return source, []
    found = _chosen(path)
    if not found and path.is_file():
        if path.suffix.lower() in data_yaml.SUFFIXES:
            return yolo.of_yaml(path), []
        if path.suffix.lower() == ".json":  # reading says what it lacks
            return _of_documents("coco", *family_of(path, FORMATS["coco"].shown_by)), []
        raise UserError(f"{path} is a file, but not YAML or labels for many images. Give the dataset's folder.")
    found = found or _search(path)
    least = min(source.secondary for source in found)
    usual = [source for source in found if source.secondary == least]
    if usual[1:]:
        choices = "".join(f"\n  {source.format}: {source.paths[0]}" for source in usual)
        raise UserError(
            f"{path} can be read in more than one way. To choose, give one of these paths instead:{choices}"
        )
    (source,) = usual
    others = list(dict.fromkeys(str(other.paths[0]) for other in found if other.paths[0] != source.paths[0]))
    note = f"The labels are those of {source.paths[0]}. To read others, give their path: {some(others)}."
    return source, [note] if others else []


def _of_file(path: Path) -> Source | None:
    """The dataset of a file that needs no look at the folder's other labels."""
    if described.is_description(path):
        return described.of_yaml(path)
    if (name := format_of([path])) and FORMATS[name].read:
        return _of_documents(name, *family_of(path, FORMATS[name].shown_by))
    is_json = path.suffix.lower() == ".json"
    if path.suffix.lower() in vectors.SUFFIXES or (is_json and b'"FeatureCollection"' in head(path)):
        for root in path.parents[: 2 if LABEL_FOLDER.fullmatch(path.parent.name.casefold()) else 1]:
            if found := scenes.find(root, path):
                return found[0]
        raise UserError(f"{path} has no scenes beside it, or in images/. Expected one of:{_LAYOUTS}")
    return None


def _sources(root: Path) -> list[Source]:
    if own := [
        described.of_yaml(path) for path in files_in(root, data_yaml.SUFFIXES) if described.is_description(path)
    ]:
        return own
    found = dior.find(root) or hrsc.find(root) or _of_folders(root, ".xml")
    found += [*nwpu.find(root), *_documents(root), *_of_folders(root, ".txt"), *_of_folders(root, ".json")]
    found += scenes.find(root)
    for source in described.published(root):  # the usual folders show only a part of it
        found = [source, *(each for each in found if each.format != source.format)]
    return found


def _of_folders(root: Path, suffix: str) -> list[Source]:
    """The sources that have a label file for each image."""
    arrangements = [(folders, _format_of(folders)) for folders in find_folders(root, suffix)]
    # Roboflow's export of DOTA text comes with a data.yaml too.
    yamls = [root / "data.yaml"] if all(name == "dota" for _, name in arrangements) else []
    found = []
    for folders, name in arrangements:
        if name == "yolo":
            found += yolo.sources(folders)
        elif name and (parse := FORMATS[name].parse):
            source = folders.source(name, parse, FORMATS[name].classes)
            secondary = source.secondary + FORMATS[name].secondary
            if name == "voc" and folders.beside and not any(map(_ANY_VOC.shown_by, folders.examples())):
                secondary = 2  # a satellite's metadata shares its scene's stem, and must not hide a GIS's layers
            found.append(source._replace(paths=[*source.paths, *yamls], secondary=secondary))
    return found


def _format_of(folders: Folders) -> str | None:
    if name := format_of(folders.examples()):
        return name
    if folders.suffix == ".txt" and dota.fits(folders):
        return "dota"
    return {".xml": "voc", ".txt": "yolo"}.get(folders.suffix)


def _documents(root: Path) -> list[Source]:
    """A source for each family of files. `instances_*` goes first, and then the family with the most splits."""
    sources = []
    for name, form in FORMATS.items():
        found = families(root, form.suffix, form.shown_by) if form.read else []
        ranks = [(next(iter(files.values())).name.startswith("instances"), len(files)) for files in found]
        sources += [
            _of_documents(name, root, files)._replace(secondary=form.secondary or rank < max(ranks))
            for files, rank in zip(found, ranks, strict=True)
        ]
    return sources


def _of_documents(name: str, root: Path, files: dict[str, Path]) -> Source:
    def load(read: Any, problems: Problems) -> Layout:
        layout = load_documents(read, root, [(split, path, None) for split, path in files.items()], problems)
        if len(files) > 1:
            places = ", ".join(str(path.relative_to(root)) for path in files.values())
            layout.notes.append(f"The labels are read from {places}.")
        return layout

    return Source(name, root, list(files.values())[:1], partial(load, FORMATS[name].read))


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
