"""Image sizes from headers, and pixels in 8 bits. Both follow the EXIF orientation, as labelling tools do.

TIFF, JPEG 2000, NITF and VRT are read by windows. Other formats are decoded once, whole, unless they are too large.
"""

import struct
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from io import BufferedReader
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, JpegImagePlugin, PngImagePlugin, UnidentifiedImageError

from msyolo.errors import UserError
from msyolo.structures import Stretch

from .gdal import driver_of, has_aux
from .gdal_raster import GdalRaster
from .raster import MAX_PIXELS, ArrayRaster, Raster

IMAGE_SUFFIXES = (
    ".jpg",
    ".jpeg",
    ".png",
    ".tif",
    ".tiff",
    ".bmp",
    ".webp",
    ".jp2",
    ".j2k",
    ".ntf",
    ".nitf",
    ".nsf",
    ".vrt",
)

_GEO_KEYS = 34735
_UPRIGHT: dict[int, Callable[[NDArray[Any]], NDArray[Any]]] = {
    2: np.fliplr,
    3: lambda values: np.rot90(values, 2),
    4: np.flipud,
    5: lambda values: values.swapaxes(0, 1),
    6: lambda values: np.rot90(values, 3),
    7: lambda values: np.rot90(values, 2).swapaxes(0, 1),
    8: np.rot90,
}
# These read a header of any size, where `Image.open` refuses a large one.
_HEADERS = {"PNG": PngImagePlugin.PngImageFile, "JPEG": JpegImagePlugin.JpegImageFile}


def image_size(path: Path) -> tuple[int, int]:
    """Width and height of what `open_image` gives, from the header alone."""
    with _source(path) as (source, orientation):
        return (source.height, source.width) if orientation in (5, 6, 7, 8) else (source.width, source.height)


def read_image(path: str | Path) -> NDArray[np.uint8]:
    """A whole image as (H, W, 3) BGR. Grey is repeated, and more than 8 bits are stretched to 8."""
    with open_image(path) as raster:
        return raster.read()


@contextmanager
def open_image(
    path: str | Path, bands: Sequence[int] | None = None, stretch: Stretch | None = None
) -> Iterator[Raster]:
    """An image to read by windows, which give the same values as `read_image`. `Raster` describes the options.

    Keep it open for all its windows, and read them row by row: each opening may cost one pass over the file.
    """
    path = Path(path)
    with _source(path) as (source, orientation):
        with _reading(path):
            turn = _UPRIGHT.get(orientation)
            if not isinstance(source, Raster):
                values = _decode(path, source)
                source.close()  # frees Pillow's copy of the pixels
                alpha = values.ndim == 3 and values.shape[2] in (2, 4)
                raster: Raster = ArrayRaster(turn(values) if turn else values, bands, str(path), alpha)
            else:
                source.choose(bands)
                raster = _turned(source, turn) if turn else source
            raster.stretch = stretch
        yield raster


def _turned(source: Raster, turn: Callable[[NDArray[Any]], NDArray[Any]]) -> Raster:
    values, shown = source.layers()
    hidden = np.broadcast_to(False if shown is None else ~shown, values.shape)
    return ArrayRaster(np.ma.masked_array(turn(values), turn(hidden)), range(1, values.shape[2] + 1), source.name)


def image_bands(path: Path) -> tuple[tuple[str, ...], bool]:
    """The `colours` of what `open_image` gives, and whether it is of another type than 8 bits. Nothing is decoded."""
    with _source(path) as (source, _), _reading(path):
        if isinstance(source, Raster):
            source.choose(None)
            return tuple(source.colours), source.dtype != np.uint8
        is_grey = source.mode in ("L", "LA") or source.mode.startswith("I")
        alpha = source.mode.endswith("A") or (source.mode == "P" and source.has_transparency_data)
        return ("",) * (1 if is_grey else 3) + ("alpha",) * alpha, _has_16_bits(source)


def _has_16_bits(image: Image.Image) -> bool:
    """Pillow keeps only the high byte of 16-bit RGB, and its mode does not tell."""
    return image.format == "PNG" and ";16" in str(image.tile[0][3])  # type: ignore[attr-defined]


def may_be_georeferenced(path: Path) -> bool:
    """Whether GDAL may open the file, and `open_image` gives its pixels as they are stored, with no turn or flip."""
    with _source(path) as (source, orientation):
        return orientation not in _UPRIGHT and (isinstance(source, Raster) or source.format in _HEADERS)


@contextmanager
def _source(path: Path) -> Iterator[tuple[Image.Image | Raster, int]]:
    """An open file of which only the header is read yet, by Pillow or else by GDAL, and its EXIF orientation."""
    with ExitStack() as stack:
        with _reading(path):
            file = stack.enter_context(path.open("rb"))
            driver, image = driver_of(file.peek()), None
            if driver == "GTiff":
                exif = _tiff_exif(file)
            elif driver and driver not in _HEADERS:
                exif = Image.Exif()
            else:
                image = _HEADERS[driver](file) if driver else Image.open(file, formats=("BMP", "WEBP"))
                # The base class reads the header only; PNG's own method would decode every pixel for a late chunk.
                exif = Image.Image.getexif(image)
            orientation = exif.get(ExifTags.Base.Orientation, 1)
            is_small = image is not None and image.width * image.height <= MAX_PIXELS
            if image is not None and is_small and not (driver and has_aux(path)):
                source: Image.Image | Raster = image
            elif (
                image is not None
                and not is_small
                and (driver is None or {"interlace", "progressive"} & set(image.info))
            ):
                raise Image.DecompressionBombError  # its rows cannot be decoded in order
            else:
                source = GdalRaster(path, stack)
        yield source, orientation


def _tiff_exif(file: BufferedReader) -> Image.Exif:
    """Empty for a GeoTIFF, whose orientation a GIS ignores, and for a BigTIFF, which is marked + and has no EXIF."""
    exif = Image.Exif()
    if b"*" in file.peek()[:4]:
        exif.load_from_fp(file)
    return Image.Exif() if _GEO_KEYS in exif else exif


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    """Turn whatever a decoder raises into one message."""
    try:
        with warnings.catch_warnings():
            # Pillow warns of sizes that are ordinary for aerial scenes, and of metadata that we do not use.
            warnings.simplefilter("ignore")
            yield
    except UserError:
        raise
    except Image.DecompressionBombError:
        raise UserError(
            f"{path}: the image declares more than {MAX_PIXELS:,} pixels. Save it as a TIFF, which is read by windows."
        ) from None
    except UnidentifiedImageError:
        raise UserError(
            f"{path}: cannot read the image. It is damaged, or is not a JPEG, PNG, TIFF, BMP, WEBP, JPEG 2000, NITF "
            "or VRT file."
        ) from None
    except (OSError, SyntaxError, ValueError, struct.error, cv2.error) as error:
        raise UserError(f"{path}: cannot read the image: {getattr(error, 'strerror', None) or error}") from None


def _decode(path: Path, image: Image.Image) -> NDArray[Any]:
    """Grey (H, W), or (H, W, bands) of grey and alpha, RGB or RGBA."""
    if _has_16_bits(image):
        values = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
        if values is None:
            raise ValueError("its pixels are damaged.")
        return values if values.ndim == 2 else values[..., [2, 1, 0, 3][: values.shape[2]]]
    if image.mode not in ("L", "LA", "RGB", "RGBA"):
        image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    return np.asarray(image)
