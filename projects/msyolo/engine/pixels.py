"""The bands and the stretch that a training uses, and its checkpoint keeps."""

from collections.abc import Mapping, Sequence
from typing import Any

from mmengine import Config

from msyolo.config.channels import set_channels, takes_any_channels
from msyolo.config.data import innermost
from msyolo.config.editing import kind
from msyolo.errors import UserError
from msyolo.formats import Sample
from msyolo.imagery.bands import bands_note, data_bands, picture_bands
from msyolo.imagery.images import image_bands
from msyolo.imagery.stretch import in_words, parts
from msyolo.imagery.survey import measure_stretch
from msyolo.structures import channels_for, checked_stretch


def settle_pixels(cfg: Config, samples: Sequence[Sample], started: Mapping[str, Any], resumed: bool) -> list[str]:
    """Fill in the `bands` and `stretch` that the training dataset leaves open, fit the model to them, and say so.

    `started` has the `ModelInfo` entries of the weights that the run starts from. A `resumed` run keeps them.
    """
    dataset = innermost(cfg.train_dataloader)
    headers = {sample.image: image_bands(sample.image) for sample in samples}
    layouts = list(dict.fromkeys(colours for colours, _ in headers.values()))
    deep = [(sample.image, sample.polygons) for sample in samples if headers[sample.image][1]]
    bands, stretch = dataset.get("bands"), checked_stretch(dataset.get("stretch"))
    if resumed:
        bands = bands or started.get("bands")
        stretch = started.get("stretch") if not stretch or _leads_to(stretch, started.get("stretch")) else stretch
    elif any(kind(step) == "LoadSample" for step in dataset.get("pipeline", ())):
        bands = bands or _default_bands(layouts, started.get("bands"), takes_any_channels(cfg))
    for path, (colours, _) in headers.items():
        if max(bands or [1]) > len(colours):
            raise UserError(f"{path}: it has bands 1 to {len(colours)}, but --bands asks for {max(bands)}.")
    name, limits = parts(stretch)
    if len(limits) not in (0, 1, len(bands or picture_bands(layouts[0]))):
        raise UserError(f"The stretch has {len(limits)} pairs of values. Give one pair, or one for each band.")
    if deep and not resumed and not len(limits):
        # Weights from 8-bit images know radar as amplitude. From scratch, nothing need be guessed.
        known = None if name or list(started.get("bands") or ()) != list(bands or ()) else started.get("stretch")
        stretch = measure_stretch(deep, bands, name or (None if started else "linear"), known)
    elif deep and stretch and name in ("linear", "amplitude") and len(limits):
        stretch = stretch[1:]  # these limits are not meant for 8-bit images
    settled = {key: list(value) for key, value in (("bands", bands), ("stretch", stretch)) if value}
    if filled := {key: value for key, value in settled.items() if value != list(dataset.get(key) or ())}:
        cfg.measured = {**cfg.get("measured", {}), **filled}  # so that the run's config.py forgets them on other data
    dataset.update(settled)
    set_channels(cfg, channels_for(bands))
    notes = [bands_note(bands or picture_bands(colours), colours) for colours in layouts]
    notes = [f"{note} --bands chooses others." for note in notes if note]
    return notes + ([f"Values are {in_words(stretch)}. Prediction does the same; see --stretch."] if stretch else [])


def _leads_to(asked: Any, kept: Any) -> bool:
    """Whether a run that was `asked` for a kind of stretch alone may have measured the one that it `kept`."""
    name, limits = parts(asked)
    return bool(kept) and not len(limits) and parts(kept)[0] == (name if name in ("power", "decibels") else None)


def _default_bands(layouts: Sequence[Sequence[str]], known: Sequence[int] | None, takes_any: bool) -> Any:
    """Those of the starting weights, if every image has them. Or else all, if the images agree on them."""
    if known and all(max(known) <= len(colours) for colours in layouts):
        return known
    first, *others = map(data_bands, layouts)
    return first if takes_any and len(first) not in (1, 3) and all(each == first for each in others) else None
