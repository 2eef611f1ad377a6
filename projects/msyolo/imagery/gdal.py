"""Opening files safely through rasterio.

GDAL follows references: a VRT, or a mask or overview file beside an image, can name any file or URL. So each file is
opened by the one driver that its first bytes call for, sees no other file but its .aux.xml, and is read at full
resolution only. A VRT is rewritten first, and its sources are held to the same.
"""

import os
import re
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path
from typing import IO, Any

import rasterio
from rasterio._err import CPLE_BaseError
from rasterio.dtypes import dtype_rev, typename_fwd
from rasterio.errors import CRSError, NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader
from rasterio.session import DummySession

from msyolo.errors import UserError
from msyolo.structures import MAX_BANDS

from . import vrt

_DRIVERS = {
    b"II*\0": "GTiff",
    b"MM\0*": "GTiff",
    b"II+\0": "GTiff",
    b"MM\0+": "GTiff",
    b"\x89PNG": "PNG",
    b"\xff\xd8\xff": "JPEG",
    b"\0\0\0\x0cjP  ": "JP2OpenJPEG",
    b"\xff\x4f\xff\x51": "JP2OpenJPEG",
    b"NITF": "NITF",
    b"NSIF": "NITF",
}
_VRT = re.compile(rb"(\xef\xbb\xbf)?\s*(<\?xml[^>]*>\s*)?(<!--[^>]*>\s*)*<VRTDataset")
_MAX_VRT_DEPTH, _MAX_VRT_TEXT = 3, 2**26


def driver_of(head: bytes) -> str | None:
    """GDAL's name for the format, from a file's first bytes, whatever it is named."""
    return next((driver for magic, driver in _DRIVERS.items() if head.startswith(magic)), _VRT.match(head) and "VRT")


@contextmanager
def gdal_calls(path: Path, aux: bool = False, **options: Any) -> Iterator[None]:
    """Settings for some calls on what `open_dataset` gives. A failure becomes one message."""
    options["GDAL_DISABLE_READDIR_ON_OPEN"] = "TRUE" if aux else "EMPTY_DIR"
    try:
        with rasterio.Env(session=DummySession(), GDAL_ERROR_ON_LIBJPEG_WARNING=True, **options):
            yield
    # rasterio lets GDAL's own errors through, and fails in the last two ways on a damaged coordinate system.
    except (RasterioError, CPLE_BaseError, CRSError, UnicodeError, AttributeError, SystemError) as error:
        reason = str(error.__cause__ or error).removeprefix(path.name).lstrip(",: ")
        raise UserError(f"{path}: cannot read the image: {reason}") from None


def open_dataset(path: Path, aux: bool = False) -> DatasetReader:
    """Open a raster. With `aux`, its .aux.xml counts too, but still no other neighbour."""
    files = {"image": path, "image.aux.xml": Path(f"{path}.aux.xml")}

    def serve(name: str, mode: str = "rb") -> IO[bytes]:
        if name not in files:
            raise FileNotFoundError(name)
        return files[name].open("rb")

    with path.open("rb") as file:
        driver = driver_of(file.peek())
    if driver is None:  # GDAL would try every driver
        raise UserError(f"{path}: cannot read the image. It is not a TIFF, PNG, JPEG, JPEG 2000, NITF or VRT file.")
    with gdal_calls(path, aux and driver != "VRT"), unplaced():
        if driver == "VRT":
            return rasterio.open(_safe_vrt(path, _MAX_VRT_DEPTH), driver=driver)
        # rasterio takes only UTF-8 names, but reads faster by name.
        if aux or not str(path.absolute()).isprintable():
            return rasterio.open("image", driver=driver, opener=serve)
        return rasterio.open(path.absolute(), driver=driver)


def pages_as_bands(path: Path, first: DatasetReader) -> DatasetReader | None:
    """A TIFF that keeps each band on a page of its own, as multispectral cameras and tifffile write them."""
    if first.driver != "GTiff" or first.count > 1 or not 1 < len(first.subdatasets) <= MAX_BANDS:
        return None
    numbers = re.findall(r"(?im)^GTIFF_DIR:(\d+):", "\n".join(first.subdatasets))
    names = []
    with unplaced():
        for name in (f"GTIFF_DIR:{number}:{_plain_name(path)}" for number in numbers):
            with rasterio.open(name, driver="GTiff") as page:
                names += [name] * ((page.shape, page.dtypes) == (first.shape, first.dtypes))
        if len(names) < 2:
            return None
        data_type = typename_fwd[dtype_rev[first.dtypes[0]]]
        return rasterio.open(vrt.stacked(names, first.width, first.height, data_type, first.nodata), driver="VRT")


def has_aux(path: Path) -> bool:
    return os.path.isfile(f"{path}.aux.xml")


def unplaced() -> Any:
    """Silences rasterio's warning that an image has no georeference."""
    return warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning)


def _safe_vrt(path: Path, depth: int) -> str:
    """Its text, with each source bound to its own driver, and any inner VRT written out."""
    length = 0

    @cache
    def checked(source: Path) -> str:
        with source.open("rb") as file:
            driver = driver_of(file.peek())
        if driver == "VRT":
            if depth == 1:
                raise UserError(f"{path}: VRTs may be nested {_MAX_VRT_DEPTH} deep, and may not name themselves.")
            return _safe_vrt(source, depth - 1)
        with closing(open_dataset(source)) as dataset:
            if dataset.tags(ns="OVERVIEWS"):  # a VRT that shrinks its source would open them
                raise UserError(f"{path}: its source {source} names another file for its overviews.")
        return f"vrt://{_plain_name(source)}?if={driver}"

    def name_of(source: Path) -> str:
        nonlocal length
        if (length := length + len(checked(source))) > _MAX_VRT_TEXT:
            raise UserError(f"{path}: the VRT has too many sources. Convert it with gdal_translate -co TILED=YES.")
        return checked(source)

    return vrt.rewritten(path, name_of)


def _plain_name(path: Path) -> str:
    name = str(path.absolute())
    if not name.isprintable() or {"?", "<"} & set(name):
        raise UserError(f"{path}: GDAL would take a part of this path for an option. Rename it, with no ? or < in it.")
    return name
