"""Listing folders, in sorted order and without hidden files such as the `._*` twins that macOS writes."""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from msyolo.formats.text import fold, some
from msyolo.imagery.images import IMAGE_SUFFIXES

# Labels, descriptions and what a GIS or a file manager keeps beside them.
_NO_RASTERS = (
    *(".txt", ".xml", ".json", ".yaml", ".yml", ".csv", ".md", ".cache", ".db", ".ini", ".names"),
    *(".geojson", ".gpkg", ".gpkg-shm", ".gpkg-wal", ".shp", ".shx", ".dbf", ".prj", ".cpg", ".qix", ".qmd", ".qgz"),
    *(".ovr", ".msk", ".wld", ".tfw", ".pgw", ".jgw", ".j2w"),
)


def _scan(folder: Path | None) -> list[os.DirEntry[str]]:
    if folder is None or not folder.is_dir():
        return []
    with os.scandir(folder) as entries:
        return [entry for entry in entries if not entry.name.startswith((".", "__MACOSX"))]


def names(folder: Path | None, suffixes: str | tuple[str, ...] = "") -> list[str]:
    """The names in a folder that end in one of `suffixes`, in any letter case."""
    return sorted(entry.name for entry in _scan(folder) if entry.name.lower().endswith(suffixes))


def files_in(folder: Path | None, suffixes: str | tuple[str, ...]) -> list[Path]:
    return [folder / name for name in names(folder, suffixes)] if folder else []


def subfolders(folder: Path | None) -> dict[str, Path]:
    """The folders in a folder, by their lower-case names."""
    paths = sorted(entry.path for entry in _scan(folder) if entry.is_dir())
    return {path.name.casefold(): path for path in map(Path, paths)}


def first(found: Mapping[str, Path], wanted: Sequence[str]) -> Path | None:
    return next((found[name] for name in wanted if name in found), None)


def child(folder: Path | None, *wanted: str) -> Path | None:
    """The first of the `wanted` lower-case names that the folder holds, in any letter case."""
    return first({path.name.lower(): path for path in files_in(folder, wanted)}, wanted)


def folders_under(folder: Path | None, depth: int = 3) -> Iterator[Path]:
    """A folder, and those up to `depth` levels below it."""
    if folder is not None and os.access(folder, os.R_OK):  # lost+found is not
        yield folder
        for inner in subfolders(folder).values() if depth else ():
            yield from folders_under(inner, depth - 1)


def files_under(folder: Path | None, suffixes: str | tuple[str, ...]) -> Iterator[Path]:
    return (path for each in folders_under(folder) for path in files_in(each, suffixes))


def stem(name: str) -> str:
    return name.rpartition(".")[0]


def files_beside_images(folder: Path | None, suffix: str) -> Iterator[Path]:
    """The files of a folder that share their stem with an image in it."""
    if folder is not None and (found := names(folder, suffix)):
        images = {fold(stem(name)) for name in names(folder, IMAGE_SUFFIXES)}
        yield from (folder / name for name in found if fold(stem(name)) in images)


def unread_files(folder: Path) -> list[Path]:
    """The files of a folder that end neither as the images that we read, nor as labels or sidecars."""
    files = (entry.name for entry in _scan(folder) if entry.is_file())
    return [folder / name for name in sorted(files) if not name.lower().endswith((*IMAGE_SUFFIXES, *_NO_RASTERS))]


def passed_over(files: Collection[Path]) -> str:
    """One sentence, with the first few files of each ending."""
    by_ending: dict[str, list[str]] = {}
    for file in files:
        by_ending.setdefault(file.suffix.lower(), []).append(file.name)
    listed = "; ".join(some(group) for group in by_ending.values())
    return f"files that are not read as images are passed over ({len(files):,}): {listed}."
