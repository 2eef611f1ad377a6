import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image

from msyolo.benchmark.report.pictures import draw
from msyolo.engine.evaluating import detect_scenes
from msyolo.formats import read_dataset
from msyolo.inference.detector import Detector
from msyolo.scoring.confusion import confusion_matrix, outcomes
from msyolo.scoring.matching import FALSE_ALARM, HIT, IGNORED
from msyolo.structures import Detections, ModelInfo, Truth
from msyolo.tiling.tileset import Scene
from msyolo.viz.charts import plot_confusion

GREEN, YELLOW, RED, BLUE, BLACK = INKS = [0, 225, 160], [255, 235, 0], [255, 40, 40], [70, 140, 255], [1] * 3


def squares(*lefts):
    return np.array([[(x, 100), (x + 80, 100), (x + 80, 180), (x, 180)] for x in lefts], float).reshape(-1, 4, 2)


def test_each_kind_of_outcome():
    truth = Truth(squares(0, 100, 200, 300, 400), np.array([0, 0, 1, 0, 0]), np.array([0, 0, 0, 1, 1], bool))
    found = Detections(squares(0, 5, 140, 200, 300), np.array([0.5, 0.9, 0.8, 0.7, 0.6]), np.zeros(5, int))
    kinds, missed = outcomes(truth, found, 2)
    assert kinds.tolist() == [FALSE_ALARM, HIT, FALSE_ALARM, FALSE_ALARM, IGNORED]
    assert missed.tolist() == [False, True, True, False, False]


@pytest.mark.parametrize("seed", range(10))
def test_the_marks_add_up_to_the_confusion_matrix(seed):
    rng = np.random.default_rng(seed)
    truth = Truth(squares(*rng.uniform(0, 400, seed)), rng.integers(2, size=seed), np.zeros(seed, bool))
    count = rng.integers(12)
    found = Detections(squares(*rng.uniform(0, 400, count)), rng.random(count), rng.integers(2, size=count))
    (kinds, missed), hits = outcomes(truth, found, 2), confusion_matrix([truth], [found], 2).trace()
    assert ((kinds == HIT).sum(), (kinds == FALSE_ALARM).sum(), missed.sum()) == (hits, count - hits, seed - hits)


class Model:
    batch_pixels, box_width = 1, 5
    found = Detections(squares(20, 220, 320, 420), np.array([0.9, 0.8, 0.7, 0.1]), np.zeros(4, int))

    def padded(self, image):
        return image

    def __call__(self, images, score_thr):
        return [self.found]


class Evaluator:
    def process(self, samples):
        pass


@pytest.mark.parametrize("where", ["show-dir", "report"])
def test_pictures_mark_hits_misses_and_false_alarms(tmp_path, where):
    Image.new("L", (512, 256), 1).save(tmp_path / "a.png")
    rows = zip(squares(20, 120, 320).reshape(-1, 8), "001", strict=True)
    (tmp_path / "a.txt").write_text("".join(f"{' '.join(map(str, box))} ship {flag}\n" for box, flag in rows))
    scene = Scene(read_dataset(tmp_path).samples[0], {})
    if where == "report":
        draw(scene, Truth.of(scene.sample), Model.found, ["ship"], tmp_path / "a.jpg")
    else:
        detector = Detector(Model(), ModelInfo(("ship",), 512, 512, resize="none"))
        detect_scenes(detector, [scene], detector.check(0), 0, Evaluator(), tmp_path)
    sides = np.asarray(Image.open(tmp_path / "a.jpg"))[140, [20, 120, 220, 320, 420]]
    nearest = np.linalg.norm(sides[:, None] - np.array(INKS), axis=2).argmin(1)
    assert [INKS[index] for index in nearest] == [GREEN, YELLOW, RED, BLUE, BLACK]


def test_a_cells_colour_is_that_of_its_count_on_the_scale(tmp_path, monkeypatch):
    figures, save = [], Figure.savefig
    monkeypatch.setattr(Figure, "savefig", lambda self, *a, **k: figures.append(self) or save(self, *a, **k))
    counts = np.array([[900, 3, 40], [0, 3, 1], [1, 0, 0]])
    plot_confusion(counts, ["car", "bus"], 0.3, tmp_path / "a.png")
    (image,) = figures[0].axes[0].images
    darkness = -image.to_rgba(image.get_array())[..., :3].sum(2).ravel()
    assert (np.sign(darkness[:, None] - darkness) == np.sign(counts.ravel()[:, None] - counts.ravel())).all()
    assert [label.get_text() for label in image.colorbar.ax.get_yticklabels()] == ["0", "1", "10", "100", "900"]
