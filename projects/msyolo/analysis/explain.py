"""Pictures of the method: the wavelet sub-bands, and what WTConv adds to the effective receptive field."""

import copy
import math
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from torch import Tensor, nn

from msyolo.checkpoint.building import load_model
from msyolo.errors import UserError
from msyolo.files import replacing
from msyolo.imagery.bands import viewable
from msyolo.imagery.images import open_image
from msyolo.imagery.scaling import network_input, padded
from msyolo.nn import WaveletTransform, WTConv
from msyolo.tiling.rule import Tiling

_BANDS = ("LL: the local mean", "LH: change along x", "HL: change along y", "HH: diagonal change")
_SHARE = 0.95


def explain(checkpoint: str, image: str, out: str, bands: Sequence[int] | None = None) -> list[Path]:
    """Write subbands.png and receptive_field.png, for the image as the model gets it: a scene's central tile."""
    if Path(checkpoint).suffix.lower() == ".onnx":
        raise UserError(f"{checkpoint} is an export, which has no gradients. Give the .pth that it was made from.")
    model, info = load_model(checkpoint)
    with open_image(image, info.bands_to_read(bands), info.stretch) as raster:
        tiling, size = Tiling.of(info), np.array([raster.width, raster.height])
        crop = tiling.windows(*size)[0, 2:]
        corner = (size - crop) // 2
        pixels = raster.read([*corner, *corner + crop])
    pixels, _ = network_input(pixels if tiling.is_whole(*size) else padded(pixels, tiling.side, tiling.side), info)
    basis = next((part.basis for part in model.modules() if isinstance(part, WaveletTransform)), "haar")
    figures = {
        "subbands.png": subbands_figure(viewable(pixels), basis),
        "receptive_field.png": field_figure(model, pixels),
    }
    Path(out).mkdir(parents=True, exist_ok=True)
    for name, figure in figures.items():
        with replacing(Path(out, name)) as file:
            figure.savefig(file, format="png")
    return [Path(out, name) for name in figures]


def subbands_figure(pixels: np.ndarray, basis: str) -> Figure:
    """Two levels of the transform of a BGR image's brightness (MS-YOLOv11, figure 3)."""
    grey = torch.from_numpy(cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY)).float()
    figure = Figure((15, 1.4 + 6 * min(grey.shape[0] / grey.shape[1], 1)), layout="constrained")
    figure.suptitle(f"Sub-bands in the {basis} basis. In the three detail bands, mid-grey is zero.")
    grid = figure.add_gridspec(2, 5)
    _panel(figure.add_subplot(grid[:, 0]), "Input", pixels[..., ::-1])
    for level, bands in enumerate(WaveletTransform(basis).decompose(grey[None, None], 2)):
        # One scale for a level's details, so that their strengths can be compared.
        limit = float(np.percentile(torch.cat(bands[1:]).abs().numpy(), 99.5)) or 1.0
        for column, (name, band) in enumerate(zip(_BANDS, bands, strict=True)):
            scale = {"vmin": -limit, "vmax": limit} if column else {}
            axes = figure.add_subplot(grid[level, column + 1])
            _panel(axes, f"Level {level + 1}, {name}", band[0, 0].numpy(), cmap="gray", **scale)
    return figure


def field_figure(model: Any, pixels: np.ndarray) -> Figure:
    """The effective receptive field of each backbone output, and of the first WTConv alone, with and without levels."""
    image = torch.from_numpy(pixels).permute(2, 0, 1)
    inputs = model.data_preprocessor({"inputs": [image]})["inputs"]
    if any(isinstance(part, WTConv) for part in model.backbone.modules()):
        rows = {"With WTConv": model.backbone, "Same weights, wavelet levels off": without_wavelets(model.backbone)}
    else:
        rows = {"This backbone has no WTConv": model.backbone}
    fields = {name: receptive_fields(backbone, inputs) for name, backbone in rows.items()}
    columns = len(next(iter(fields.values())))
    figure = Figure((1 + 3.2 * columns, 0.6 + 3.2 * len(rows)), layout="constrained")
    figure.suptitle("Effective receptive field: how much each pixel moves the central unit")
    grid = figure.subplots(len(rows), columns, squeeze=False)
    for row, (name, panels) in zip(grid, fields.items(), strict=True):
        row[0].set_ylabel(name)
        for axes, (title, field) in zip(row, panels.items(), strict=True):
            # A zero has no logarithm, and would be left blank.
            shade = (field / (field.max() or 1)).clip(1e-5)
            text = f"{title}\n{_SHARE:.0%} within a side of {field_side(field)}"
            shown = _panel(axes, text, shade, cmap="magma", norm=LogNorm(1e-4, 1))
    figure.colorbar(shown, ax=grid, label="gradient, as a share of the panel's peak", shrink=0.8)
    return figure


def without_wavelets(network: nn.Module) -> nn.Module:
    """A copy in which each WTConv is only its ordinary depthwise convolution."""
    network = copy.deepcopy(network)
    for part in network.modules():
        if isinstance(part, WTConv):
            for weight in part.levels.parameters():
                nn.init.zeros_(weight)
    return network


def receptive_fields(backbone: nn.Module, inputs: Tensor) -> dict[str, np.ndarray]:
    """By title, the field of the first WTConv on its own input, then of each output on `inputs` (1, 3, H, W)."""
    calls: list[tuple[Tensor, Tensor]] = []
    with ExitStack() as hooks:
        for part in backbone.modules():
            if isinstance(part, WTConv):
                hooks.enter_context(part.register_forward_hook(lambda _, given, made: calls.append((given[0], made))))
        outputs = backbone(inputs.requires_grad_())
    fields = {"The first WTConv alone, in cells of its map": _field(*calls[0])} if calls else {}
    for output in outputs:
        stride = 2 ** round(math.log2(inputs.shape[-1] / output.shape[-1]))
        fields[f"Backbone at stride {stride}, in pixels"] = _field(inputs, output)
    return fields


def _field(inputs: Tensor, output: Tensor) -> np.ndarray:
    """(H, W): the size of the gradient of the central unit of `output` (1, C, h, w) at each place of `inputs`."""
    centre = output[0, :, output.shape[2] // 2, output.shape[3] // 2]
    return torch.autograd.grad(centre.sum(), inputs, retain_graph=True)[0][0].abs().sum(0).numpy()


def field_side(field: np.ndarray) -> int:
    """The side of the smallest square about the field's centre of mass that holds 95% of it."""
    if not field.any():
        return 0
    places = np.indices(field.shape).reshape(2, -1)
    distances = np.abs(places - np.average(places, 1, field.ravel())[:, None]).max(0)
    order = distances.argsort()
    held = field.ravel()[order].cumsum(dtype=np.float64)
    inside = distances <= distances[order[held.searchsorted(_SHARE * held[-1])]]
    return int(np.ptp(places[:, inside & (field.ravel() > 0)], axis=1).max()) + 1


def _panel(axes: Any, title: str, values: np.ndarray, **style: Any) -> Any:
    axes.set(xticks=[], yticks=[])
    axes.set_title(title, fontsize=10)
    return axes.imshow(values, **style)
