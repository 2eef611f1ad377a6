"""GDAL's virtual rasters, written anew from the parts that only place local rasters side by side or band by band.

A VRT can also name URLs, raw files and Python code, so GDAL never sees the user's own text.
"""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from lxml import etree

from msyolo.errors import UserError

_MAX_BYTES = 2**25
_WAY_OUT = "Convert it with gdal_translate -co TILED=YES."
_KEPT = (
    "VRTDataset SRS GeoTransform GCPList GCP Metadata MDI VRTRasterBand MaskBand ColorInterp ColorTable Entry "
    "NoDataValue HideNoDataValue Offset Scale SimpleSource ComplexSource AveragedSource SourceFilename SourceBand "
    "SrcRect DstRect NODATA UseMaskBand ScaleOffset ScaleRatio Exponent SrcMin SrcMax DstMin DstMax LUT "
    "ColorTableComponent"
)
_DROPPED = (
    "Description UnitType Histograms Overview OverviewList CategoryNames GDALRasterAttributeTable SourceProperties "
    "OpenOptions"
)
# GDAL takes an attribute for an element of the same name, so these are listed too.
_ATTRIBUTES = (
    "rasterXSize rasterYSize dataAxisToSRSAxisMapping Projection Id Pixel Line X Y Z domain key dataType band "
    "c1 c2 c3 c4 resampling xOff yOff xSize ySize"
)
_ITEMS = ("NODATA_VALUES", "NBITS")


def rewritten(path: Path, name_of: Callable[[Path], str]) -> str:
    """The text of the VRT at `path`, with each source file replaced by what `name_of` gives."""
    if path.stat().st_size > _MAX_BYTES:
        raise UserError(f"{path}: a VRT may have {_MAX_BYTES >> 20} MiB. {_WAY_OUT}")
    try:
        root = etree.fromstring(path.read_bytes(), etree.XMLParser(resolve_entities=False))
    except etree.XMLSyntaxError as error:
        raise UserError(f"{path}:{error.lineno}: cannot read the image: {error.msg}") from None

    def copy(old: etree._Element) -> etree._Element:
        where, kind = f"{path}:{old.sourceline}: cannot read the image", old.get("subClass", "VRTSourcedRasterBand")
        if old.tag not in _KEPT.split() or kind != "VRTSourcedRasterBand":
            what = old.get("subClass", old.tag)
            raise UserError(f"{where}: a VRT may only mosaic and stack rasters, and this has {what:.40}. {_WAY_OUT}")
        new = etree.Element(old.tag, {key: old.attrib[key] for key in _ATTRIBUTES.split() if key in old.attrib})
        new.text = (old.text or "").strip()
        if old.tag == "SourceFilename":
            source = Path(path.parent if old.get("relativeToVRT", old.get("relativetoVRT")) == "1" else "", new.text)
            if new.text.replace("\\", "/").startswith(("//", "/vsi")) or not os.path.isfile(source):
                raise UserError(f"{where}: its source {new.text!r:.200} is not a local file.")
            new.text = name_of(source.absolute())
            return new
        for child in old.iterchildren(etree.Element):
            is_note = old.tag == "Metadata" and (child.tag != "MDI" or child.get("key") not in _ITEMS)
            if child.tag not in _DROPPED.split() and not is_note:
                new.append(copy(child))
        return new

    return etree.tostring(copy(root), encoding="unicode")


def stacked(names: Sequence[str], width: int, height: int, data_type: str, nodata: float | None) -> str:
    """The text of a VRT with one band from each of these datasets."""
    root = etree.Element("VRTDataset", rasterXSize=str(width), rasterYSize=str(height))
    for name in names:
        band = etree.SubElement(root, "VRTRasterBand", dataType=data_type)
        if nodata is not None:
            etree.SubElement(band, "NoDataValue").text = repr(nodata)
        etree.SubElement(etree.SubElement(band, "SimpleSource"), "SourceFilename").text = name
    return etree.tostring(root, encoding="unicode")
