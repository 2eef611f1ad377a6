"""The images that a benchmark trains and scores on."""

import hashlib
from collections.abc import Sequence

from msyolo.datasets.selection import TrainingSet
from msyolo.errors import UserError
from msyolo.formats import Dataset, Sample
from msyolo.formats.areas import share_ground
from msyolo.tiling.tileset import scored_scenes

from .files import digest

_PICTURES = 4


def spread(count: int, most: int | None) -> list[int]:
    """At most `most` evenly spaced indices below `count`."""
    chosen = min(count, most or count)
    return [index * count // chosen for index in range(chosen)]


def some_of[T](items: Sequence[T], most: int | None) -> list[T]:
    return [items[index] for index in spread(len(items), most)]


class Selection:
    """A dataset, with its scored images and the splits in use.

    Attributes:
        scenes, scored: The images at `indices` in `split`; in a folder of tiles, the scenes that those belong to.
        inputs: The files that testing reads for them.
        shown: The places in `scenes` of the few that the report pictures.
    """

    def __init__(self, dataset: Dataset, train_split: str, split: str | None, test_images: int | None) -> None:
        self.dataset, self.train_split, self.split = dataset, train_split, split or dataset.default_test_split
        self.indices = spread(len(dataset.split(self.split)), test_images)
        self.scenes = scored_scenes(dataset, self.split, self.indices)
        self.scored = [scene.sample for scene in self.scenes]
        self.split_size = len(scored_scenes(dataset, self.split))
        self.inputs = [sample for scene in self.scenes for sample in scene.files]
        self.shown = some_of([index for index, each in enumerate(self.scored) if not each.difficult.all()], _PICTURES)
        if not self.shown:
            raise UserError(f"The {len(self.scored)} images to score hold no object. Raise --test-images.")
        # Given checkpoints need no training images.
        self.trainable = dataset.split(train_split) if train_split != "train" or dataset.splits["train"] else []
        places = [list(scene.tiles.values()) for scene in self.scenes]
        self.test_digest = digest([self._digest(self.inputs, self.scored), places])

    def training_digest(self, train_images: int | None) -> str:
        """Of the images that are left once training has dropped the copies of val and test images."""
        indices = spread(len(self.trainable), train_images)
        samples = TrainingSet.of(self.dataset, None, self.train_split, indices).samples
        return self._digest(samples, samples)

    def _digest(self, files: Sequence[Sample], labelled: Sequence[Sample]) -> str:
        """It changes with any class, name, pixel or label, and stays when the folder moves."""
        labels = hashlib.sha256()
        for sample in labelled:
            labels.update(sample.polygons.tobytes() + sample.labels.tobytes() + sample.difficult.tobytes())
            labels.update(sample.area_bytes + (b"" if sample.upright is None else sample.upright.tobytes()))
        counts = [(sample.name, len(sample.labels)) for sample in labelled]
        return digest([self.dataset.classes, [file.sha256 for file in files], counts, labels.hexdigest()])

    def seen_in_training(self, train_images: int | None) -> int:
        """How many scored images have a copy among the training images, before training leaves those out."""
        trained = {sample.sha256: sample for sample in some_of(self.trainable, train_images)}
        return sum(each.sha256 in trained and share_ground(each, trained[each.sha256]) for each in self.inputs)
