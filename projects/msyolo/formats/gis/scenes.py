"""Which layers label which scenes.

    scene.tif
    scene.geojson          or .gpkg or .shp; or one layer of any other name for all the scenes
    scene.area.geojson     optional: the ground that was labelled; or area.geojson, or a GeoPackage's layer `area`

A feature is one object, whose class is the property `class`. A property `image` ties it to one scene.
"""

import re
from collections import defaultdict
from collections.abc import Sequence, Set
from functools import cache, partial
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

import numpy as np
import shapely

from msyolo.formats.areas import only_polygons
from msyolo.formats.discovery.folders import image_folders, label_folders
from msyolo.formats.discovery.layout import UNSPLIT, ImageFiles, Layout, Source, Splits
from msyolo.formats.discovery.listing import files_in
from msyolo.formats.gis.placing import Placed
from msyolo.formats.gis.vectors import POLYGONS, SUFFIXES, Layer, read_layers
from msyolo.formats.labels import MAX_COORDINATE, Ground, Label, class_name, difficulty, least_rectangle
from msyolo.formats.problems import Problems
from msyolo.formats.table import FORMATS
from msyolo.formats.text import LineError, fold, some
from msyolo.imagery.images import IMAGE_SUFFIXES

NAME = "gis"

_AREA = re.compile(r"(?:(?P<of>.+)[-_. ])?(?:areas?|aoi)")


class Group(NamedTuple):
    """Some scenes of a split, the vector files that may label them, and any that are known to be their area."""

    split: str
    images: Sequence[Path]
    files: Sequence[Path]
    areas: Sequence[Path] = ()


def find(root: Path, chosen: Path | None = None) -> list[Source]:
    """Layers beside the scenes, in a label folder, or in `root`. With `chosen`, that is the only file of labels."""
    found, labels = image_folders(root), label_folders(root)
    groups = []
    for split in [split for split in found if split != UNSPLIT] or found:
        images = files_in(found[split], IMAGE_SUFFIXES)
        folders = [found[split], found[split].parent if split else root, root]
        folders += [each[key] for each in labels for key in (split, UNSPLIT) if key in each]
        files = [path for folder in dict.fromkeys(folders) for path in files_in(folder, SUFFIXES)]
        files = [path for path in files if not FORMATS["xview"].shown_by(path)]
        if chosen:
            areas = _areas(files, [*images, chosen])
            files = [chosen, *(path for path in areas if path != chosen)]
        groups.append(Group(split, images, files))
    paths = [path for group in groups for path in group.files]
    return [Source(NAME, root, paths[:1], partial(load, groups), secondary=True)] if paths else []


def _areas(files: Sequence[Path], owners: Sequence[Path]) -> dict[Path, str]:
    """The area files, each with the stem of the scene or layer that it belongs to, or "" for all."""
    stems = {fold(path.stem) for path in owners}
    named = {path: _AREA.fullmatch(fold(path.stem)) for path in files if fold(path.stem) not in stems}
    stems |= {"", *(fold(path.stem) for path in files)}
    return {path: match["of"] or "" for path, match in named.items() if match and (match["of"] or "") in stems}


def _endings(image: Path) -> list[str]:
    """a.tif, 2024/a.tif, and so on up the path."""
    return [fold("/".join(image.parts[start:])) for start in range(len(image.parts))]


class _Labels:
    """A layer of objects, and which of them have found a scene."""

    def __init__(self, layer: Layer, class_field: str, endings: Set[str]) -> None:
        self.layer, self.tree, self.placed = layer, shapely.STRtree(layer.shapes), np.zeros(len(layer.shapes), bool)
        self._classes = layer.fields.get(class_field.casefold())
        if self._classes is None and len(layer.shapes):
            raise LineError(
                layer.path,
                None,
                f"the layer {layer.name or layer.path.stem} has no property `{class_field}`, only: "
                f"{some(list(layer.fields)) or 'none'}. Add it, or name another as `class:` in the dataset's YAML.",
            )
        self._difficult, names = layer.fields.get("difficult"), layer.fields.get("image")
        # A feature that was drawn later, to correct a result, has no scene's name.
        written = (fold(_text(names, row)).replace("\\", "/") for row in range(len(layer.shapes)))
        # Folders tell scenes of one name apart, unless they are those of another machine.
        self.owners = np.array([name if name in endings else PureWindowsPath(name).name for name in written], object)

    def on(self, image: Path, scene: Placed, shared: bool, problems: Problems) -> list[Label]:
        layer = self.layer
        rows = np.sort(self.tree.query(scene.surroundings(layer.crs), predicate="intersects"))
        if shared:
            rows = rows[np.isin(self.owners[rows], np.array(["", fold(image.stem), *_endings(image)], object))]
        if not len(rows):
            return []
        points, owners = shapely.get_coordinates(layer.shapes[rows], return_index=True)
        outlines = np.split(scene.to_pixels(points, layer.crs), np.flatnonzero(np.diff(owners)) + 1)

        def label(row: int, outline: np.ndarray) -> Label | None:
            low, high = outline.min(0), outline.max(0)
            if not ((high > 0) & (low < scene.size) & (high - low < MAX_COORDINATE)).all():
                return None
            self.placed[row], place = True, (layer.path, layer.lines[row])
            if shapely.get_type_id(layer.shapes[row]) not in POLYGONS:
                raise LineError(*place, f"a {layer.shapes[row].geom_type} gives no box. Draw the object as a polygon.")
            corners = outline[:4].ravel().tolist() if len(outline) == 5 else least_rectangle(outline)
            difficult = difficulty(_text(self._difficult, row) or "0", *place)
            return Label(class_name(_text(self._classes, row), *place), corners, difficult, place[1])

        return problems.each(layer.path, lambda pair: label(*pair), zip(rows.tolist(), outlines, strict=True))


def _text(column: Sequence[Any] | None, row: int) -> str:
    """A column of whole numbers comes as floats if it has a gap, which is then NaN."""
    value = None if column is None else column[row]
    if isinstance(value, float):
        return "" if np.isnan(value) else str(value).removesuffix(".0")
    return "" if value is None else str(value)


def load(groups: Sequence[Group], problems: Problems, class_field: str = "class") -> Layout:
    read = cache(lambda path: problems.attempt(path, read_layers, path) or [])
    labels: dict[Path, list[_Labels]] = {}
    covered: dict[Path, list[shapely.Geometry]] = defaultdict(list)
    found: dict[Path, list[Label | Ground]] = {}
    sources: dict[Path, tuple[Path, list[Path]]] = {}
    splits: Splits = {group.split: [] for group in groups}
    endings = {ending for group in groups for image in group.images for ending in _endings(image)}
    stems = {fold(image.stem) for group in groups for image in group.images}

    def objects(image: Path, path: Path, area_files: Sequence[Path]) -> list[Label | Ground]:
        inner = [layer for layer in read(path) if layer.is_area]
        if path not in labels:
            own = [layer for layer in read(path) if not any(layer is each for each in inner)]
            labels[path] = problems.each(path, lambda layer: _Labels(layer, class_field, endings), own)
        scene, shared = Placed(image), fold(path.stem) != fold(image.stem)
        areas = [*inner, *(layer for file in area_files for layer in read(file))]
        ground = shapely.union_all([scene.ground(each.shapes, each.crs) for each in areas]) if areas else scene.frame
        for each in labels[path][:1] if shared and not any(each.owners.any() for each in labels[path]) else ():
            ground = _without_overlaps(ground, scene, covered[path], each.layer)
        on_scene = [label for each in labels[path] for label in each.on(image, scene, shared, problems)]
        return [*on_scene, Ground(ground)]

    # Ground that two scenes share goes to the one that is read first.
    for group in sorted(groups, key=lambda group: group.split not in ("val", "test")):
        paired = _pair(group, stems, problems)
        for image in group.images:
            if image in found:
                if paired.get(image) != sources[image]:
                    problem = "several splits have this scene, with other layers or areas. Cut it into a file for each."
                    problems.error(image, None, problem)
            elif image in paired:
                sources[image] = paired[image]
                found[image] = problems.attempt(image, objects, image, *paired[image]) or []
            elif paired:
                message = "this scene has no layer of labels, so it is left out."
                problems.warn("Scenes with no layer are left out", image, None, message)
                continue
            splits[group.split].append(ImageFiles(image.stem, image, paired[image][0] if paired else None))
    for each in (each for layers in labels.values() for each in layers):
        for row in np.flatnonzero(~each.placed):
            message = "this feature lies on no scene, so it is left out. If all do, check the coordinate system."
            line = each.layer.lines[int(row)]
            problems.warn("Features that lie on no scene are left out", each.layer.path, line, message)
    return Layout(splits, lambda path, image, *_: found[image], scenes=True)


def _pair(group: Group, stems: Set[str], problems: Problems) -> dict[Path, tuple[Path, list[Path]]]:
    """Each labelled scene's file of objects, and its area files. `stems` are those of every split's scenes."""
    areas = _areas(group.files, group.images) | dict.fromkeys(group.areas, "")
    by_stem, areas_of = defaultdict(list), defaultdict(list)
    for path in group.files:
        if path not in areas:
            by_stem[fold(path.stem)].append(path)
    for path, owner in areas.items():
        areas_of[owner].append(path)
    own = {image: by_stem[fold(image.stem)] for image in group.images if fold(image.stem) in by_stem}
    # The splits may share a folder of layers. Only a lone file can label scenes that have other names.
    spare = by_stem.keys() - stems if own or len(by_stem) > 1 else set(by_stem)
    others = [path for stem in sorted(spare) for path in by_stem[stem]]
    for path in others if own else ():
        message = "no scene has this file's name, and others have a layer of their own, so it is left out."
        problems.warn("Layers with no scene are left out", path, None, message)
    chosen = own or dict.fromkeys(group.images if others else (), others)
    for files in chosen.values():
        if files[1:]:
            problem = f"the same scenes have several files of labels: {some([path.name for path in files])}."
            raise LineError(files[0].parent, None, f"{problem} Give the path of one, or move the others away.")
    return {
        image: (path, [area for owner in sorted({"", fold(image.stem), fold(path.stem)}) for area in areas_of[owner]])
        for image, (path,) in chosen.items()
    }


def _without_overlaps(ground: shapely.Geometry, scene: Placed, earlier: list[Any], layer: Layer) -> shapely.Geometry:
    """One layer would label an object in every scene that shows it, and so put it in two splits."""
    taken = scene.ground(np.array(earlier, object), layer.crs)
    earlier.append(scene.on_map(ground, layer.crs))
    return only_polygons(ground - taken)
