import pytest
import torch
from mmengine import Config

from msyolo.engine.checkpoint import describe
from msyolo.engine.editing import set_input_size, set_num_classes

CLASSES = ("plane", 'a "ship", 船')


@pytest.fixture(scope="session")
def contents(configs):
    """What a checkpoint of a shipped config holds, for 96 px and two classes, with `model.` options."""
    from msyolo.inference.loading import untrained_model

    def contents(name, **options):
        torch.manual_seed(0)
        cfg = Config.fromfile(next(configs.rglob(f"{name}.py")))
        cfg.merge_from_dict({"model": options})
        set_num_classes(cfg, len(CLASSES))
        set_input_size(cfg, 96)
        model, _ = untrained_model(cfg)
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
        meta = describe(cfg, {"classes": CLASSES, "image_side": 500, "tiled": True})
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
