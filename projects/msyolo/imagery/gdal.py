"""Files read through rasterio, in flat memory.

GDAL follows references: a VRT, or a mask or overview file beside an image, can name any file or URL. So each file is
opened by the one driver that its first bytes call for, sees no other file, and is read at full resolution only.
"""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
import rasterio
from rasterio._err import CPLE_BaseError
from rasterio.enums import MaskFlags
from rasterio.errors import CRSError, NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader
from rasterio.session import DummySession

from msyolo.errors import UserError

from .raster import Layers, Raster, Window

MAX_SIDE = 500_000

_MAX_BLOCK_BYTES = 2**30
_SPARE_CACHE_BYTES = 2**24
_DRIVERS = {
    b"II*\0": "GTiff",
    b"MM\0*": "GTiff",
    b"II+\0": "GTiff",
    b"MM\0+": "GTiff",
    b"\x89PNG": "PNG",
    b"\xff\xd8\xff": "JPEG",
}


def driver_of(head: bytes) -> str | None:
    """GTiff, PNG or JPEG, from a file's first bytes, whatever it is named."""
    return next((driver for magic, driver in _DRIVERS.items() if head.startswith(magic)), None)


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
    """Open a TIFF, PNG or JPEG. With `aux`, its .aux.xml counts too, but still no other neighbour."""
    files = {"image": path, "image.aux.xml": Path(f"{path}.aux.xml")}

    def serve(name: str, mode: str = "rb") -> IO[bytes]:
        if name not in files:
            raise FileNotFoundError(name)
        return files[name].open("rb")

    with path.open("rb") as file:
        driver = driver_of(file.peek())
    if driver is None:  # GDAL would try every driver
        raise UserError(f"{path}: cannot read the image. It is not a TIFF, PNG or JPEG file.")
    with gdal_calls(path, aux), warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
        # rasterio takes only UTF-8 names, but reads faster by name.
        if aux or not str(path.absolute()).isprintable():
            return rasterio.open("image", driver=driver, opener=serve)
        return rasterio.open(path.absolute(), driver=driver)


class GdalRaster(Raster):
    """The open `dataset` of the file `path`."""

    def __init__(self, path: Path, dataset: DatasetReader, bands: Sequence[int] | None) -> None:
        self._path, self._dataset = path, dataset
        with gdal_calls(path):
            colours = [colour.name for colour in dataset.colorinterp]
            super().__init__(str(path), dataset.width, dataset.height, colours, bands, dataset.nodata)
            self._masked = dataset.mask_flag_enums[0] == [MaskFlags.per_dataset]
            self._palette = None
            if colours[0] == "palette" and self._bands == [0]:
                self._palette = np.array(list(dataset.colormap(1).values()), np.uint8)[:, :3]
                self._blank, self._nodata = self._nodata, None  # it names an entry, not a colour
        self._block_height, self._block_width = dataset.block_shapes[0]
        depth = np.dtype(dataset.dtypes[0].replace("complex_int16", "complex64")).itemsize
        self._pixel_bytes = dataset.count * depth + self._masked
        if max(self.width, self.height) > MAX_SIDE:
            raise UserError(f"{path}: the image declares a side of more than {MAX_SIDE:,} pixels. Cut it into parts.")
        if self._block_height * self._block_width * self._pixel_bytes > _MAX_BLOCK_BYTES:
            raise UserError(f"{path}: the image is stored in blocks of over 1 GiB. Use gdal_translate -co TILED=YES.")

    def _fetch(self, window: Window) -> Layers:
        x1, y1, x2, y2 = window
        area = (y1, y2), (x1, x2)
        # GDAL would fill 5% of the machine's memory. It needs the blocks under one window: in a file of strips, those
        # span the width, and would otherwise be decoded again for every window in the row.
        touched = min(x2 - x1 + 2 * self._block_width, self.width) * (y2 - y1 + 2 * self._block_height)
        with gdal_calls(self._path, GDAL_CACHEMAX=_SPARE_CACHE_BYTES + touched * self._pixel_bytes):
            values = np.moveaxis(self._dataset.read([band + 1 for band in self._bands], window=area), 0, -1)
            shown = None
            if self._masked:
                shown = self._dataset.read_masks(1, window=area) > 0
            elif self._alpha is not None:
                shown = self._dataset.read(self._alpha + 1, window=area) > 0
        if self._palette is None:
            return values, shown
        indices = values[..., 0]
        return self._palette.take(indices, 0, mode="clip"), shown if self._blank is None else indices != self._blank
