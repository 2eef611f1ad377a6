import copy
import os
import runpy
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from torch.utils._python_dispatch import TorchDispatchMode

from msyolo.benchmark.synthetic import write_scenes
from msyolo.nn import LEM, SIIM, MixStructureBlock, WTConv

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

ROOT = Path(__file__).resolve().parents[1]
CONFIGS = ROOT / "configs"
DETECTORS = sorted({*CONFIGS.glob("baselines/*.py"), *CONFIGS.glob("hybrids/*.py"), *CONFIGS.glob("*/*[nb]_dior-r.py")})
CLASSES = ("plane", 'a "ship", 船')
BLOCKS = [WTConv, partial(WTConv, levels=2, basis="bior2.4"), MixStructureBlock, partial(LEM, out_channels=8), SIIM]


@pytest.fixture(autouse=True, scope="session")
def own_cache(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cache")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(folder))
        yield


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
    np.random.seed(0)


@pytest.fixture
def run_tool(monkeypatch):
    """Run one of tools/ in this process."""

    def run_tool(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(ROOT / f"tools/{name}.py"), run_name="__main__")

    return run_tool


@pytest.fixture(scope="session")
def shared_data():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip(f"the real data sets are not in {folder}")
    return folder


@pytest.fixture(scope="session")
def configs():
    return CONFIGS


@pytest.fixture(params=DETECTORS, ids=lambda path: path.stem)
def detector_config(request):
    """The config of each distinct detector in turn."""
    return request.param


@pytest.fixture(params=BLOCKS)
def block(request):
    """Each block in turn, for 16 channels."""
    return request.param(16)


@pytest.fixture
def training_agreement(block):
    """The lesser cosine of the block's output and gradients, on a device and in a precision, with a CPU's float32."""
    x = torch.randn(2, 16, 25, 25)

    def step(device, dtype, layout):
        own, given = (each.to(device, memory_format=layout) for each in (copy.deepcopy(block).train(), x))
        mixed = dtype != torch.float32
        with torch.autocast(given.device.type, dtype if mixed else None, mixed):
            y = own(given).float()
        gradients = torch.autograd.grad((y * given[:, :1, : y.shape[2], : y.shape[3]]).sum(), own.parameters())
        return y.flatten().cpu(), torch.cat([gradient.flatten() for gradient in gradients]).cpu()

    def training_agreement(device, dtype, layout=torch.channels_last):
        pairs = zip(step(device, dtype, layout), step("cpu", torch.float32, layout), strict=True)
        return torch.stack([torch.cosine_similarity(actual, expected, 0) for actual, expected in pairs]).min()

    return training_agreement


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    """A tiny dataset of planes, ships and vehicles, in DOTA's layout."""
    folder = tmp_path_factory.mktemp("my scenes")
    write_scenes(folder, {"train": 4, "test": 3}, 96)
    return folder


@pytest.fixture(scope="session")
def build(configs):
    """Build the model of a shipped config, with `model.` options."""
    from mmengine import Config
    from mmengine.registry import MODELS, DefaultScope

    def build(name, **options):
        cfg = Config.fromfile(next(configs.rglob(f"{name}.py")))
        cfg.merge_from_dict({"model": options})
        with DefaultScope.overwrite_default_scope("mmrotate"):
            return MODELS.build(cfg.model)

    return build


@pytest.fixture(scope="session")
def labelled():
    """A data sample that holds the given boxes, all of class 0."""
    from mmdet.structures import DetDataSample
    from mmengine.structures import InstanceData

    def labelled(boxes):
        instances = InstanceData(bboxes=boxes, labels=torch.zeros(len(boxes), dtype=torch.long))
        return DetDataSample(gt_instances=instances, metainfo={"scale_factor": (1.0, 1.0)})

    return labelled


@pytest.fixture
def largest():
    """A context that records, in `bytes`, the largest tensor made inside it."""

    class Largest(TorchDispatchMode):
        bytes = 0

        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            result = function(*args, **(kwargs or {}))
            self.bytes = max(self.bytes, result.nbytes if isinstance(result, torch.Tensor) else 0)
            return result

    return Largest()


@pytest.fixture
def folder(tmp_path):
    """Lays out a dataset from {path: text or bytes}. None stands for a 200 x 100 image."""

    def make(files):
        for name, content in files.items():
            path = tmp_path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                Image.new("RGB", (200, 100)).save(path)
            else:
                path.write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path

    return make


@pytest.fixture(scope="session")
def gis():
    """Writes GeoTIFFs of half-metre pixels in UTM, and layers of polygons that are given in those pixels."""
    import pyogrio
    import rasterio
    import shapely
    from pyproj import Transformer

    class Gis:
        def scene(self, path, pixels, left=0):
            path.parent.mkdir(parents=True, exist_ok=True)
            height, width, count = pixels.shape
            place = rasterio.Affine(0.5, 0, 500_000 + left / 2, 0, -0.5, 5_000_000)
            with rasterio.open(path, "w", "GTiff", width, height, count, "EPSG:32631", place, pixels.dtype) as file:
                file.write(np.moveaxis(pixels, -1, 0))

        def layer(self, path, corners, crs="EPSG:4326", layer=None, **fields):
            ground = np.array(corners, float) * (0.5, -0.5) + (500_000, 5_000_000)
            moved = Transformer.from_crs("EPSG:32631", crs, always_xy=True).transform(ground[..., 0], ground[..., 1])
            shapes = shapely.to_wkb(shapely.polygons(np.stack(moved, -1)))
            columns = [np.array(each, object if isinstance(each[0], str) else None) for each in fields.values()]
            names = [name.rstrip("_") for name in fields]
            pyogrio.raw.write(path, shapes, columns, names, layer=layer, geometry_type="Polygon", crs=crs)

        def boxes(self, *hboxes):
            return [[(x1, y1), (x2, y1), (x2, y2), (x1, y2)] for x1, y1, x2, y2 in hboxes]

    return Gis()


@pytest.fixture(scope="session")
def contents(configs):
    """What a checkpoint of a shipped config holds, for 96 px and two classes, with `model.` options."""
    from mmengine import Config

    from msyolo.checkpoint.building import build_model, config_info
    from msyolo.checkpoint.file import describe
    from msyolo.config.editing import set_input_size, set_num_classes

    def contents(name, **options):
        torch.manual_seed(0)
        cfg = Config.fromfile(next(configs.rglob(f"{name}.py")))
        cfg.merge_from_dict({"model": options})
        set_num_classes(cfg, len(CLASSES))
        set_input_size(cfg, 96)
        model = build_model(cfg)
        # With its first statistics, a BatchNorm lets the signal die out, and any image gives the same boxes.
        for layer in model.modules():
            if isinstance(layer, torch.nn.BatchNorm2d):
                layer.momentum = 1.0
                torch.nn.init.uniform_(layer.weight, 0.2, 0.4)
                torch.nn.init.normal_(layer.bias, std=0.2)
        with torch.no_grad():
            model.train()
            images = torch.rand(4, 3, 96, 96)
            images[0, :, 40:] = images[1, :, :, 70:] = 114 / 255  # padding must be no surprise to the statistics
            maps = model.extract_feat(images)
            if hasattr(model, "bbox_head"):
                model.bbox_head(maps)
        for name, variance in model.named_buffers():
            if name.endswith("running_var"):
                variance *= 1.5  # damped, so that rounding errors do not grow from layer to layer
        meta = describe(cfg, config_info(cfg, {"classes": CLASSES, "image_side": 500, "tiled": True}))
        return {"meta": meta, "state_dict": dict(model.state_dict())}

    return contents


@pytest.fixture(scope="session")
def saved(contents, tmp_path_factory):
    """The path of such a checkpoint."""

    def saved(name, **options):
        path = tmp_path_factory.mktemp("my run") / "last.pth"
        torch.save(contents(name, **options), path)
        return path

    return saved


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """The config of a YOLO-headed detector that trains in a blink."""
    path, base = tmp_path_factory.mktemp("tiny") / "tiny.py", str(CONFIGS / "baselines/yolo11-n-obb_dior-r.py")
    path.write_text(f"_base_ = {base!r}\n" + (ROOT / "tests/released/0.5.1/tiny.py").read_text())
    return path
