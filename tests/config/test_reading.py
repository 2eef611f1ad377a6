import sys

import pytest

from msyolo.config.editing import load_config
from msyolo.errors import UserError

HYBRID = "hybrids/msyolo11-n-rtmdet-r_dior-r.py"


@pytest.fixture(autouse=True)
def own_imports(monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    yield
    sys.modules.pop("beside", None)


def test_a_shipped_base_is_the_same_as_its_path_through_any_chain(configs, folder):
    root = folder(
        {
            "a/first.py": f"_base_ = ['msyolo::{HYBRID}']\nhere = '{{{{fileBasename}}}}'",
            "a/other.py": "other = 1",
            "it's/mine.py": '_base_ = ["../a/first.py", "../a/other.py"]\nwidth = _base_.model.neck[1].out_channels',
        }
    )
    cfg = load_config(root / "it's/mine.py")
    assert cfg.to_dict() == {**load_config(configs / HYBRID).to_dict(), "here": "first.py", "other": 1, "width": 96}
    assert cfg.filename == str(root / "it's/mine.py")


def test_a_module_beside_a_base_imports_and_so_it_does_from_a_dumped_config(folder):
    root = folder(
        {
            "a/beside.py": "VALUE = 7",
            "a/base.py": "custom_imports = dict(imports='beside')\nmodel = dict()",
            "b/mine.py": "_base_ = '../a/base.py'",
        }
    )
    path = [*sys.path]
    load_config(root / "b/mine.py").dump(root / "config.py")
    sys.path[:] = path
    del sys.modules["beside"]
    load_config(root / "config.py")
    assert sys.modules["beside"].VALUE == 7


def test_one_configs_module_never_stands_in_for_anothers(folder):
    text = "custom_imports = dict(imports=['beside'])\nmodel = dict()"
    root = folder({"a/beside.py": "", "a/mine.py": text, "b/beside.py": "", "b/mine.py": text})
    load_config(root / "a/mine.py")
    with pytest.raises(UserError, match="its name is taken"):
        load_config(root / "b/mine.py")


def test_a_base_that_is_not_shipped_is_named(folder):
    with pytest.raises(UserError, match=r"msyolo::nothing\.py is not shipped"):
        load_config(folder({"mine.py": "_base_ = 'msyolo::nothing.py'"}) / "mine.py")
