"""Image sizes from headers, and pixels as 8-bit BGR. Both follow the EXIF orientation, as labelling tools do."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, TiffImagePlugin, UnidentifiedImageError

from msyolo.errors import UserError

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".webp")
MAX_PIXELS = 170_000_000  # just under the size at which Pillow refuses a file

_FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "WEBP")
_GDAL_NODATA = 42113
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def image_size(path: Path) -> tuple[int, int]:
    """Width and height of what `read_image` returns, from the header alone."""
    with _open(path) as image:
        return (image.height, image.width) if _orientation(image) in (5, 6, 7, 8) else image.size


def read_image(path: str | Path) -> NDArray[np.uint8]:
    """An image as (H, W, 3) BGR. Grey is repeated, alpha is dropped, and more than 8 bits are stretched to 8."""
    with _open(Path(path)) as image:
        turn = _UPRIGHT.get(_orientation(image))
        _check_bands(image)
        picture = _decode_deep(Path(path), image) if _is_deep(image) else image
        if picture.mode != "RGB":
            picture = picture.convert("RGB")
        if turn is not None:
            picture = picture.transpose(turn)
        return np.asarray(cv2.cvtColor(np.asarray(picture), cv2.COLOR_RGB2BGR), np.uint8)


@contextmanager
def _open(path: Path) -> Iterator[Image.Image]:
    too_large = f"{path}: the image declares more than {MAX_PIXELS:,} pixels. Cut it into tiles."
    try:
        with warnings.catch_warnings():
            # Pillow warns of sizes that are ordinary for aerial scenes, and of metadata that we do not use.
            warnings.simplefilter("ignore")
            # Given a path, Pillow maps a grey TIFF into memory, and scrambles it if it has an orientation tag.
            with path.open("rb") as file, Image.open(file, formats=_FORMATS) as image:
                if image.width * image.height > MAX_PIXELS:
                    raise UserError(too_large)
                yield image
    except UserError:
        raise
    except Image.DecompressionBombError:
        raise UserError(too_large) from None
    except UnidentifiedImageError:
        raise UserError(
            f"{path}: cannot read the image. It is damaged, or is not a grey or RGB {', '.join(_FORMATS)} file."
        ) from None
    except (OSError, SyntaxError, ValueError, cv2.error) as error:
        raise UserError(f"{path}: cannot read the image: {getattr(error, 'strerror', None) or error}") from None


def _orientation(image: Image.Image) -> int:
    if image.format == "TIFF":  # its decoders turn the pixels themselves, and Pillow reports the turned size
        return 1
    # The base class reads the header only; PNG's own method would decode every pixel in search of a late chunk.
    return Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1)


def _is_deep(image: Image.Image) -> bool:
    """Whether a value has more than 8 bits. The mode does not tell: Pillow keeps only the high byte of 16-bit RGB."""
    if isinstance(image, TiffImagePlugin.TiffImageFile):
        return max(image.tag_v2.get(TiffImagePlugin.BITSPERSAMPLE, (1,))) > 8
    return image.format == "PNG" and ";16" in str(image.tile[0][3])  # type: ignore[attr-defined]


def _check_bands(image: Image.Image) -> None:
    """Refuse the band-by-band TIFFs that the decoders would misread without a word."""
    tags = getattr(image, "tag_v2", {})
    separate = tags.get(TiffImagePlugin.SAMPLESPERPIXEL, 1) > 1 and tags.get(TiffImagePlugin.PLANAR_CONFIGURATION) == 2
    if separate and (_is_deep(image) or len(image.getbands()) == 1):
        raise ValueError("its bands are stored one after another. Save it as RGB with pixel interleaving.")


def _decode_deep(path: Path, image: Image.Image) -> Image.Image:
    """OpenCV decodes even one band, since Pillow swaps the bytes of compressed big-endian floats."""
    pixels = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None:
        raise ValueError("its pixels are damaged, or are not 16-bit integers or floats.")
    if pixels.ndim == 3:
        pixels = pixels[..., 2::-1]
    nodata = float(getattr(image, "tag_v2", {}).get(_GDAL_NODATA, "nan"))
    return Image.fromarray(_stretch(pixels.astype(np.float32), nodata))


def _stretch(pixels: NDArray[np.float32], nodata: float) -> NDArray[np.uint8]:
    """Map the 0.5th to 99.5th percentile onto 0..255, with one scale for all bands so that colours keep."""
    valid = np.isfinite(pixels) & (pixels != np.float32(nodata))
    values = pixels[valid & (pixels != 0)]  # zero is the usual undeclared fill around a scene
    if values.size == 0:
        return np.zeros(pixels.shape, np.uint8)
    low, high = np.percentile(values, (0.5, 99.5))
    if low == high:  # a few targets on a flat ground
        low, high = min(values.min(), 0), max(values.max(), 0)
    scaled = (np.where(valid, pixels, low) - low) * (255 / (high - low))
    return scaled.clip(0, 255).round().astype(np.uint8)
