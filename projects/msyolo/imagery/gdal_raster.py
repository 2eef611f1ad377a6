"""The pixels of a file that GDAL opens, read window by window in flat memory."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
from rasterio.enums import MaskFlags
from rasterio.io import DatasetReader

from msyolo.errors import UserError

from .gdal import gdal_calls, has_aux, open_dataset, pages_as_bands
from .raster import Layers, Raster, Window

MAX_SIDE = 500_000

_MAX_BLOCK_BYTES = 2**30
_SPARE_CACHE_BYTES = 2**24


class GdalRaster(Raster):
    """The file `path`, which stays open until `stack` closes. Values have their scale and offset applied.

    A dataset that the caller has `opened` is read in its place, and is left open.
    """

    def __init__(self, path: Path, stack: ExitStack, opened: DatasetReader | None = None) -> None:
        self._path, aux = path, not opened and has_aux(path)
        dataset = opened or stack.enter_context(closing(open_dataset(path, aux)))
        with gdal_calls(path):
            pages, self._parts = None if opened else pages_as_bands(path, dataset), len(dataset.subdatasets)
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
