import copy
import inspect
import re

import pytest
import torch
from mmengine import Config

from msyolo.checkpoint import vetting
from msyolo.checkpoint.building import load_model
from msyolo.errors import UserError


@pytest.fixture(scope="module")
def clean(contents):
    return contents("yolov8-n_nwpu")


@pytest.fixture
def altered(clean, tmp_path):
    """Load the checkpoint with dotted entries of its meta replaced."""

    def altered(changes):
        meta = copy.deepcopy(clean["meta"])
        for key, value in changes.items():
            *parents, last = key.split(".")
            node = meta
            for parent in parents:
                node = node[parent]
            node[last] = value
        torch.save({**clean, "meta": meta}, tmp_path / "altered.pth")
        return load_model(tmp_path / "altered.pth")

    return altered


def test_a_checkpoint_gives_its_weights_classes_and_sizes(altered, clean):
    model, info = altered({})
    assert (info.classes, info.imgsz, info.image_side) == (clean["meta"]["dataset_meta"]["classes"], 96, 500)
    assert not model.training
    torch.testing.assert_close(dict(model.state_dict()), clean["state_dict"])


def test_a_pickle_cannot_call_anything(tmp_path):
    class Folder:
        def __reduce__(self):
            return (tmp_path / "made").mkdir, ()

    torch.save({"state_dict": {}, "meta": Folder()}, tmp_path / "bad.pth")
    with pytest.raises(UserError, match="could run code"):
        load_model(tmp_path / "bad.pth")
    assert not (tmp_path / "made").exists()


def test_a_config_imports_nothing(altered, tmp_path, monkeypatch):
    (tmp_path / "planted").mkdir()
    (tmp_path / "planted" / "__init__.py").write_text(f"open({str(tmp_path / 'made')!r}, 'w').close()")
    monkeypatch.syspath_prepend(tmp_path)
    sizes = {"in_channels": 1, "out_channels": 1, "kernel_size": 1}
    for key, value in [
        ("model.backbone.type", "planted"),
        ("model.backbone.type", "planted.Net"),
        ("model.backbone.type", "msyolo.planted"),
        ("model.backbone._scope_", "planted"),
        ("model.neck", {"type": "ConvModule", **sizes, "padding_mode": "planted"}),
        ("default_scope", "planted"),
        ("model.train_cfg.assigner", {"type": "planted.Assigner"}),
        ("model.test_cfg.nms", {"type": "__import__('planted')"}),
        ("model.test_cfg.nms", [("type", "planted")]),
        ("model", [{"type": "ReLU", "planted": 0}]),
        ("model.test_cfg.nms", [{"type": "nms", "planted.Net": 0}]),
    ]:
        with pytest.raises(UserError, match=r"altered\.pth is refused"):
            altered({f"settings.{key}": value})
    model, _ = altered(
        {
            "settings.custom_imports": {"imports": ["planted"]},
            "settings.model.backbone.init_cfg": {"type": "planted.Init"},
            "settings.model.backbone.pretrained": str(tmp_path / "weights.pth"),
        }
    )
    assert model.backbone.init_cfg is None and not (tmp_path / "made").exists()


@pytest.mark.parametrize(("key", "value"), [("type", "ReLU"), ("_scope_", "mmdet"), ("conv_type", "Conv2d")])
def test_a_key_cannot_pass_for_a_type_where_a_list_is_read_as_pairs(key, value):
    model, _ = vetting.vetted({"model": {"options": [{key: value, "planted": 0}]}})
    assert key not in dict(model.options)


def endless():
    loop = []
    loop.append(loop)
    return loop


def billions():
    tree = [0]
    for _ in range(20):
        tree = [tree] * 4
    return tree


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("settings.model.neck", {"type": "mmdet.CameraMotionCompensation", "warp_mode": "print"}, "can run code"),
        ("settings.model.type", "mmdet.LAD", "can run code"),
        ("settings.model.backbone.scale", "../weights.pth", "plain words"),
        ("settings.model.backbone.in_channels", 10**9, "over 100,000"),
        ("settings.model.data_preprocessor.pad_size_divisor", 50_000, "over 256"),
        ("settings.model.neck.in_channels", [100_000] * 3, "far larger"),
        ("settings.model.backbone.colour", "red", "unexpected keyword"),
        ("settings.model.backbone.scale", "s", "far larger|does not fit"),
        ("settings.model", {"type": "ReLU"}, "not a detector"),
        ("settings.test_dataloader", endless(), "levels"),
        ("settings.test_dataloader", billions(), "entries"),
        ("dataset_meta.imgsz", 10**6, "imgsz"),
        ("dataset_meta.stretch", (2, 1), "stretch"),
        ("dataset_meta.trained_on", "abc", "digests"),
        ("settings", "model = dict()", "does not carry its config"),
        ("dataset_meta.classes", ["one"], "num_classes"),
        ("dataset_meta.classes", "ab", "class names"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_entry_is_named(altered, key, value, message):
    with pytest.raises(UserError, match=message):
        altered({key: value})


def test_weights_that_are_not_finite(clean, tmp_path):
    weights = {**clean["state_dict"], "bbox_head.bins": torch.full((16,), torch.nan)}
    torch.save({**clean, "state_dict": weights}, tmp_path / "nan.pth")
    with pytest.raises(UserError, match="not finite"):
        load_model(tmp_path / "nan.pth")


def test_every_shipped_model_passes_the_checks(configs):
    paths = [*configs.glob("_base_/models/*.py"), *configs.glob("ablations/*bior*.py")]
    models = [model for path in paths if "type" in (model := Config.fromfile(path).to_dict().get("model", {}))]
    assert len(models) > 12
    for model in models:
        assert vetting.vetted({"model": model})[0]["type"] == model["type"]


def test_no_accepted_class_evaluates_text_or_opens_a_file():
    """A new release of OpenMMLab may register one. Only `init_weights` may, as loading never calls it."""
    risky = re.compile(r"(?<![.\w])(eval|exec|open|load_checkpoint)\(|\.(fromfile|from_pretrained|load)\(")
    accepted = set()
    for scope, package in vetting._SCOPES.items():
        for registry in (package.MODELS, package.TASK_UTILS):
            registry.import_from_location()
            for name, kind in registry.module_dict.items():
                try:
                    vetting._checked_type(f"{scope}.{name}", "type")
                except UserError:
                    continue
                accepted.update(getattr(kind, "__mro__", ()))
    ours = [kind for kind in accepted if kind.__module__.startswith(("mm", "msyolo"))]
    methods = [each for kind in ours for each in vars(kind).values() if inspect.isfunction(each)]
    sources = {each.__qualname__: inspect.getsource(each) for each in methods if each.__code__.co_filename[0] != "<"}
    assert len(sources) > 1000
    assert [name for name, source in sources.items() if risky.search(source) and "init_weights" not in name] == []
