"""Files read through rasterio, in flat memory.

GDAL follows references: a VRT, or a mask or overview file beside an image, can name any file or URL. So each file is
opened by the one driver that its first bytes call for, sees no other file but its .aux.xml, and is read at full
resolution only. A VRT is rewritten first, and its sources are held to the same.
"""

import os
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import cache
from pathlib import Path
from typing import IO, Any

import numpy as np
import rasterio
from rasterio._err import CPLE_BaseError
from rasterio.dtypes import dtype_rev, typename_fwd
from rasterio.enums import MaskFlags
from rasterio.errors import CRSError, NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader
from rasterio.session import DummySession

from msyolo.errors import UserError
from msyolo.structures import MAX_BANDS

from . import vrt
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


def _pages_as_bands(path: Path, first: DatasetReader) -> DatasetReader | None:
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


class GdalRaster(Raster):
    """The file `path`, which stays open until `stack` closes. Values have their scale and offset applied."""

    def __init__(self, path: Path, stack: ExitStack) -> None:
        self._path, aux = path, has_aux(path)
        dataset = stack.enter_context(closing(open_dataset(path, aux)))
        with gdal_calls(path):
            pages, self._parts = _pages_as_bands(path, dataset), len(dataset.subdatasets)
        self._block_shape: tuple[int, int] = dataset.block_shapes[0] if dataset.count else (1, 1)
        if pages:
            dataset, self._parts = stack.enter_context(closing(pages)), self._parts - pages.count + 1
        if not dataset.count:
            raise UserError(f"{path}: cannot read the image. It has no band.")
        self._dataset, self._is_vrt = dataset, dataset.driver == "VRT"
        with gdal_calls(path, aux and not self._is_vrt):
            super().__init__(str(path), dataset.width, dataset.height, [each.name for each in dataset.colorinterp])
            flags = set(dataset.mask_flag_enums[0])
            self._masked = MaskFlags.per_dataset in flags and MaskFlags.alpha not in flags
            self._declares_nodata = any(each is not None for each in dataset.nodatavals) or MaskFlags.nodata in flags
            self._nodata = np.array(dataset.nodatavals, np.float64)  # None becomes NaN
            self._scales, self._offsets = np.array(dataset.scales), np.array(dataset.offsets)
            self._types = [np.dtype(each.replace("complex_int16", "complex64")) for each in dataset.dtypes]
            bits = dataset.tags(1, ns="IMAGE_STRUCTURE").get("NBITS", "")
            self._white = 2 ** (int(bits) if bits in map(str, range(1, 33)) else 8 * self._types[0].itemsize) - 1
            # GDAL inverts through a palette, which keeps only the high byte.
            inverted = dataset.tags(ns="IMAGE_STRUCTURE").get("MINISWHITE") == "YES"
            self._inverted = inverted and self._types[0].kind == "u" and self._types[0].itemsize > 1
            self._colormap = None
            if self._inverted:
                self.colours[0] = "gray"
            elif self.colours[0] == "palette":
                self._colormap = np.array(list(dataset.colormap(1).values()), np.uint8)[:, :3]
        self._block_width = self._block_shape[1]
        if self._is_vrt:  # its sources may be in strips
            self._block_width = self.width
        self._pixel_bytes = sum(each.itemsize for each in self._types) + self._masked
        if max(self.width, self.height) > MAX_SIDE:
            raise UserError(f"{path}: the image declares a side of more than {MAX_SIDE:,} pixels. Cut it into parts.")
        if self._block_shape[0] * self._block_shape[1] * self._pixel_bytes > _MAX_BLOCK_BYTES:
            raise UserError(f"{path}: the image is stored in blocks of over 1 GiB. Use gdal_translate -co TILED=YES.")

    def choose(self, bands: Sequence[int] | None) -> None:
        if "alpha" in self.colours and self._dataset.driver != "PNG" and self._alpha_is_data():
            self.colours[self.colours.index("alpha")] = "undefined"
        super().choose(bands)
        self._chosen = chosen = [band - 1 for band in self.bands]
        self._palette = self._colormap if chosen == [0] else None
        self._is_scaled = bool((self._scales[chosen] != 1).any() or self._offsets[chosen].any())
        self.dtype = np.result_type(*(self._types[band] for band in chosen), *[np.float32] * self._is_scaled)
        if self._palette is not None:
            self.dtype = np.dtype(np.uint8)

    def notes(self) -> list[str]:
        return super().notes() + [f"Only the first of the {self._parts} images in the file is read."] * (
            self._parts > 1
        )

    def _alpha_is_data(self) -> bool:
        """GDAL marks the fourth of four 8-bit bands as alpha, also near infrared. Real alpha is mostly none or full."""
        band = self.colours.index("alpha") + 1
        spots = [(self.width * x // 6, self.height * y // 6) for y in (1, 3, 5) for x in (1, 3, 5)]
        with gdal_calls(self._path, GDAL_CACHEMAX=_SPARE_CACHE_BYTES):
            values = np.concatenate(
                [self._dataset.read(band, window=((y, y + 16), (x, x + 16))).flat for x, y in spots]
            )
        return bool(np.isin(values, (255, self._white), invert=True)[values != 0].sum() > (values != 0).sum() / 2)

    def _fetch(self, window: Window) -> Layers:
        values, shown = self._stored(window)
        if not np.isnan(nodata := self._nodata[self._chosen]).all():
            with np.errstate(over="ignore"):  # a float32 file may declare float64's lowest number
                differs = values != (nodata.astype(values.dtype) if values.dtype.kind == "f" else nodata)
            shown = differs if shown is None else differs & shown
        if self._palette is not None:
            return self._palette.take(values[..., 0], 0, mode="clip"), shown
        if self._inverted:
            values = self._white - values
        if self._is_scaled:
            if shown is None:  # undeclared fill is zero as it is stored
                shown = np.asarray(values.any(-1, keepdims=True))
            with np.errstate(over="ignore"):
                return (values * self._scales[self._chosen] + self._offsets[self._chosen]).astype(self.dtype), shown
        if values.dtype == np.uint8 and self._white < 255:
            values = np.rint(values.clip(max=self._white) * (255 / self._white)).astype(np.uint8)
        return values, shown

    def _stored(self, window: Window) -> Layers:
        x1, y1, x2, y2 = window
        area = (y1, y2), (x1, x2)
        # GDAL would fill 5% of the machine's memory. It needs the blocks under one window: in a file of strips, those
        # span the width, and would otherwise be decoded again for every window in the row.
        touched = min(x2 - x1 + 2 * self._block_width, self.width) * (y2 - y1 + 2 * self._block_shape[0])
        with gdal_calls(self._path, GDAL_CACHEMAX=_SPARE_CACHE_BYTES + touched * self._pixel_bytes):
            if len(set(self._types)) == 1:
                planes = self._dataset.read(self.bands, window=area)
            else:  # rasterio reads one type at a time
                planes = np.stack([self._dataset.read(band, window=area) for band in self.bands])
            shown = None
            if self._masked:
                shown = self._dataset.read_masks(1, window=area)[..., None] > 0
            elif self._alpha is not None:
                shown = self._dataset.read(self._alpha, window=area)[..., None] > 0
        return np.moveaxis(planes, 0, -1), shown
