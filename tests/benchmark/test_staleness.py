"""Which edits retrain a row, which only test it again, and which leave it alone."""

import ast
import json
import os
import sys
from dataclasses import replace

import pytest

from msyolo.benchmark.comparison import Comparison
from msyolo.benchmark.isolation import JobError, our_sources
from msyolo.benchmark.outline import canonical
from msyolo.benchmark.reach import _distributions
from msyolo.benchmark.runs import Run
from msyolo.benchmark.selection import Selection
from msyolo.benchmark.suite import Row, Suite
from msyolo.formats import read_dataset

YOLO, RCNN = "baselines/yolo11-n-obb_dior-r.py", "baselines/faster-rcnn-o-r50_dior-r.py"
NECKS = '''
from mmengine.registry import MODELS
from msyolo.models import YOLO11Neck
from own_helpers import gain
import own_package.parts

@MODELS.register_module()
class OwnNeck(YOLO11Neck):
    """Ours, but louder."""
    def forward(self, maps):
        return tuple(gain() * each for each in super().forward(maps))  # every level

@MODELS.register_module(name="Other")
class OtherNeck(YOLO11Neck):
    def extra(self):
        return own_package.parts.depth(), MODELS.build(dict(type="msyolo.LSKNet")), 5
'''
FILES = {
    "own_necks.py": NECKS,
    "own_helpers.py": "def gain():\n    return 1\ndef unused():\n    return 2\n",
    "own_package/__init__.py": "",
    "own_package/parts.py": "from .sizes import *\ndef depth():\n    return DEPTH\n",
    "own_package/sizes.py": "DEPTH = 3\n",
}


@pytest.fixture(scope="module")
def data(scenes):
    return Selection(read_dataset(scenes), "train", None, None)


@pytest.fixture
def run(data, tmp_path):
    return lambda row: Run(row, 0, data, tmp_path / "out", {})


@pytest.fixture
def row(configs, tmp_path):
    """A row whose config adds `text` to a shipped one. Each has the same file name, which names its folder."""

    def row(text="", base=YOLO, **options):
        path = tmp_path / str(len([*tmp_path.iterdir()])) / "mine.py"
        path.parent.mkdir()
        path.write_text(f"_base_ = {str(configs / base)!r}\n{text}")
        return Row("a", "A", path, imgsz=64, **options)

    return row


@pytest.fixture
def own(folder, monkeypatch, tmp_path):
    """Lays out the user's modules, and afterwards makes this process forget them."""
    from mmengine.registry import MODELS

    def own(files=FILES, place="code"):
        folder({f"{place}/{name}": text for name, text in files.items()})
        monkeypatch.syspath_prepend(tmp_path / place)
        _distributions.cache_clear()
        return tmp_path / place

    yield own
    for name in [name for name in sys.modules if name.startswith("own_")]:
        del sys.modules[name]
    for name in ("OwnNeck", "Other", "Twice"):
        MODELS.module_dict.pop(name, None)


def with_neck(name):
    return f"custom_imports = dict(imports=['own_necks'])\nmodel = dict(neck=dict(type={name!r}))"


def effect(before, after):
    return "retrain" if before.folder != after.folder else "retest" if before.name != after.name else None


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def edit_ours(monkeypatch, name, statement="pass"):
    """Have runs see our source with `statement` added to each class or function of this name, or in this package."""
    sources = our_sources()
    for file, source in sources.items():
        if file.startswith(name) or name.encode() in source:
            tree = ast.parse(source)
            for node in tree.body:
                if isinstance(node, ast.ClassDef | ast.FunctionDef) and (node.name == name or file.startswith(name)):
                    node.body += ast.parse(statement).body
            sources[file] = ast.unparse(tree).encode()
    assert sources != our_sources()
    monkeypatch.setattr("msyolo.benchmark.runs.our_sources", lambda: sources)


@pytest.mark.parametrize(
    ("key", "value", "expected"),
    [
        ("train_dataloader.pin_memory", True, None),
        ("train_dataloader.prefetch_factor", 4, None),
        ("train_dataloader.dataset.pipeline.0.cache_mb", 1, None),
        ("test_dataloader.num_workers", 0, None),
        ("default_hooks.logger.interval", 1, None),
        ("default_hooks.more", {"type": "LoggerHook"}, None),
        ("visualizer", {"type": "Visualizer"}, None),
        ("work_dir", "elsewhere", None),
        ("val_dataloader.batch_size", 4, None),
        ("train_cfg.val_interval", 1, None),
        ("test_evaluator.prefix", "mine", None),
        ("train_pipeline", [{"type": "Unused"}], None),
        ("model.test_cfg.score_thr", 0.3, "retest"),
        ("test_dataloader.batch_size", 4, "retest"),
        ("train_dataloader.num_workers", 3, "retrain"),
        ("train_dataloader.dataset.pipeline.1.scale", 0.1, "retrain"),
        ("unheard_of", 1, "retrain"),
    ],
)
def test_a_setting_counts_only_where_it_can_change_the_result(run, row, key, value, expected):
    plain = row()
    with_option = replace(plain, cfg_options={key: value})
    assert effect(run(plain), run(with_option)) == expected
    if not any(part.isdigit() for part in key.split(".")):
        for part in reversed(key.split(".")[1:]):
            value = {part: value}
        assert effect(run(plain), run(row(f"{key.split('.')[0]} = {value!r}"))) == expected


def test_what_the_benchmark_replaces_counts_only_as_an_option(run, row):
    text = "train_dataloader = dict(dataset=dict(data_root='x', metainfo=dict(classes=['a'])))\n"
    assert effect(run(row()), run(row(text + "model = dict(bbox_head=dict(num_classes=1))"))) is None
    assert effect(run(row()), run(row(cfg_options={"train_dataloader.dataset.data_root": "x"}))) == "retrain"


def test_test_settings_that_training_reads_retrain(run, row):
    sized = row("_base_.test_dataloader.dataset.pipeline[1].size = 320")
    assert effect(run(row()), run(sized)) == "retest"
    assert effect(run(replace(row(), imgsz=None)), run(replace(sized, imgsz=None))) == "retrain"
    assert effect(run(row()), run(row(cfg_options={"model.test_cfg.vote": False}))) == "retrain"
    fewer, dropped = "model = dict(test_cfg=dict(rpn=dict(nms_pre=9)))", "_base_.model.train_cfg.pop('rpn_proposal')\n"
    assert effect(run(row("", RCNN)), run(row(fewer, RCNN))) == "retest"
    assert effect(run(row(dropped, RCNN)), run(row(dropped + fewer, RCNN))) == "retrain"


@pytest.mark.parametrize(
    ("name", "yolo", "rcnn"),
    [
        ("YOLOHead", True, False),
        ("TaskAlignedAssigner", True, False),
        ("Conv", True, False),
        ("train", True, True),
        ("FolderDataset", True, True),
        ("msyolo/kernels/", True, True),
        ("LSKNet", False, False),
        *((f"msyolo/{name}/", False, False) for name in ("viz", "export", "inference", "scoring", "formats/parsers")),
    ],
)
def test_an_edit_of_our_code_retrains_the_rows_that_train_with_it(run, row, monkeypatch, name, yolo, rcnn):
    rows = row(), row(base=RCNN)
    before = list(map(run, rows))
    edit_ours(monkeypatch, name)
    assert [effect(old, run(old.row)) == "retrain" for old in before] == [yolo, rcnn]


@pytest.mark.parametrize(
    ("name", "statement", "expected"),
    [("msyolo/scoring/", "pass", "retest"), ("msyolo/viz/", "pass", None), ("msyolo/", "'A remark.'", None)],
)
def test_scoring_retests_and_charts_and_comments_do_not(run, row, monkeypatch, name, statement, expected):
    before = run(row())
    edit_ours(monkeypatch, name, statement)
    assert effect(before, run(before.row)) == expected


def test_a_new_version_number_changes_nothing(run, row, monkeypatch):
    before, sources = run(row()), our_sources()
    sources["msyolo/__init__.py"] = sources["msyolo/__init__.py"].replace(b'__version__ = "', b'__version__ = "9')
    monkeypatch.setattr("msyolo.benchmark.runs.our_sources", lambda: sources)
    assert effect(before, run(before.row)) is None
    monkeypatch.setattr("mmdet.__version__", "99")
    assert effect(before, run(before.row)) == "retrain"


def test_code_reads_the_same_in_every_python():
    assert canonical(ast.parse('def f(a: int) -> str:\n    "Doc."\n    return f"{a:{b}}"').body) == (
        "[FunctionDef(name='f',args=arguments(args=[arg(arg='a')]),body=[Return(value=JoinedStr(values=["
        "FormattedValue(value=Name(id='a',ctx=Load()),conversion=-1,format_spec=JoinedStr(values=["
        "FormattedValue(value=Name(id='b',ctx=Load()),conversion=-1)]))]))])]"
    )


@pytest.mark.parametrize(
    ("file", "old", "new", "retrained"),
    [
        ("own_necks.py", "gain() * each", "gain() + each", [True, False]),
        ("own_necks.py", "), 5", "), 6", [False, True]),
        ("own_necks.py", "import gain", "import unused as gain", [True, False]),
        ("own_necks.py", "louder", "stronger", [False, False]),
        ("own_necks.py", "  # every level", "\n\n", [False, False]),
        ("own_helpers.py", "return 1", "return 4", [True, False]),
        ("own_helpers.py", "return 2", "return 4", [False, False]),
        ("own_package/sizes.py", "3", "4", [False, True]),
    ],
)
def test_an_edit_of_the_users_code_retrains_the_rows_that_use_it(run, row, own, file, old, new, retrained):
    code = own()
    before = [run(row(with_neck(name))) for name in ("OwnNeck", "Other")]
    edit(code / file, old, new)
    assert [effect(each, run(each.row)) for each in before] == ["retrain" if each else None for each in retrained]


def test_a_class_that_the_users_code_builds_by_name_counts(run, row, own, monkeypatch):
    own()
    before = [run(row(with_neck(name))) for name in ("OwnNeck", "Other")]
    edit_ours(monkeypatch, "LSKNet")
    assert [effect(each, run(each.row)) for each in before] == [None, "retrain"]


@pytest.mark.parametrize(
    "text",
    [
        "import own_helpers\ndef louder():\n    return 7\nown_helpers.gain = louder",
        "import own_helpers\ndef patch():\n    own_helpers.level = 7\n_done = patch()",
        "from mmengine.registry import MODELS\n@MODELS.register_module('Twice', force=True)\nclass Mine:\n    a = 7",
    ],
)
def test_a_module_that_only_patches_counts(run, row, own, text):
    code = own({**FILES, "own_patch.py": text, "own_all.py": "import own_patch"})
    before = run(row("custom_imports = dict(imports='own_all')"))
    edit(code / "own_patch.py", "7", "8")
    assert effect(before, run(before.row)) == "retrain"


def test_a_scope_of_the_users_own_counts(run, row, own):
    registry = "from mmengine import Registry\nMODELS = Registry('model', scope='own_scope', locations=['own_necks'])"
    code = own({**FILES, "own_scope/__init__.py": "", "own_scope/registry.py": registry})
    before = run(row("model = dict(neck=dict(type='own_scope.OwnNeck'))"))
    edit(code / "own_helpers.py", "return 1", "return 4")
    assert effect(before, run(before.row)) == "retrain"


def test_the_users_installed_package_counts_by_its_code_and_a_library_by_its_version(run, row, own):
    files = dict(FILES)
    for name, modules in {"mine": "own_necks\nown_helpers", "library": "own_package"}.items():
        files[f"{name}-1.dist-info/METADATA"] = f"Name: {name}\nVersion: 1\n"
        files[f"{name}-1.dist-info/top_level.txt"] = modules
    code = own(files, "site-packages")
    for file, old, new, expected in [
        ("own_helpers.py", "return 1", "return 4", "retrain"),
        ("own_package/sizes.py", "3", "4", None),
        ("library-1.dist-info/METADATA", "1", "2", "retrain"),
    ]:
        before = run(row(with_neck("OwnNeck" if "helpers" in file else "Other")))
        edit(code / file, old, new)
        assert effect(before, run(before.row)) == expected


def test_nothing_is_filed_if_the_code_changes_before_or_during_a_step(run, row, own, monkeypatch):
    helpers = own() / "own_helpers.py"
    started = run(row(with_neck("OwnNeck")))

    def train(*_):
        started.checkpoint.touch()
        edit(helpers, "return 1", "return 4")
        return {}

    monkeypatch.setattr("msyolo.benchmark.runs.isolated", train)
    for _ in range(2):
        with pytest.raises(JobError, match="changed while"):
            started.finish()
        assert [path.name for path in started.folder.glob("[!.]*")] == ["changed.pth"]


def test_no_job_runs_on_a_server_that_holds_older_code(run, row, monkeypatch):
    edit_ours(monkeypatch, "YOLOHead")
    monkeypatch.setattr("msyolo.benchmark.runs.isolated", None)
    with pytest.raises(JobError, match="in a new process"):
        run(row()).finish()


def test_a_row_runs_again_with_the_users_edited_neck(row, own, scenes, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    mark = f"open({str(tmp_path / 'ran')!r}, 'w').write('1')"
    helpers = own({**FILES, "own_helpers.py": f"def gain():\n    return {mark}"}) / "own_helpers.py"
    suite = Suite("mine", "Mine", [row(with_neck("OwnNeck"), epochs=1, train_images=2)], "a", test_images=2)

    def folder():
        assert Comparison(suite, read_dataset(scenes), tmp_path / "out").run()
        return json.loads((tmp_path / "out/results.json").read_text())["rows"][0]["runs"][0]["folder"].split("/")[1]

    first, written = folder(), helpers.stat()
    edit(helpers, "'1'", "'2'")
    os.utime(helpers, ns=(written.st_atime_ns, written.st_mtime_ns))  # so that the cached bytecode looks current
    assert folder() != first and (tmp_path / "ran").read_text() == "2"


def test_an_edit_of_one_of_our_blocks_retrains_only_the_rows_that_name_it(run, row, monkeypatch):
    before = [run(row()), run(row("model = dict(neck=dict(units=dict(P3=dict(type='msyolo.HFDSA'))))"))]
    edit_ours(monkeypatch, "HFDSA")
    assert [effect(old, run(old.row)) == "retrain" for old in before] == [False, True]
