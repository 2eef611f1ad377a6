"""How far a gap between two detectors could move with other test images, and with other seeds."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse, special

from ..errors import UserError
from .curves import envelope
from .matching import FALSE_ALARM, HIT
from .summary import Matches, Verdicts

_RESAMPLES, _BLOCK = 1000, 50


def paired_bootstrap(
    reference: Sequence[Matches], other: Sequence[Matches], key: str = "mAP50"
) -> tuple[float, float] | None:
    """The 95% interval of `other`'s score minus `reference`'s, or None where the score is undefined.

    Each side has one `Matches` per training seed, all on the same images in the same order. Images are drawn with
    replacement 1,000 times, alike for every run, and a side's runs are averaged within each draw. A side with
    several runs adds the error of its mean over seeds, by Welch's t. `key` is any of the mAP scores.
    """
    if not all(np.array_equal(run.object_images, reference[0].object_images) for run in [*reference, *other]):
        raise UserError("A paired bootstrap needs every run scored on the same images, in the same order.")
    return gap_interval(*([resample(run, key) for run in side] for side in (reference, other)))


def gap_interval(reference: ArrayLike, other: ArrayLike) -> tuple[float, float] | None:
    """As `paired_bootstrap`, from what `resample` gave for each side's runs: (runs, R), None or NaN if undefined."""
    before, after = np.asarray(reference, float), np.asarray(other, float)
    gaps = after.mean(0) - before.mean(0)
    if not (defined := ~np.isnan(gaps)).any():
        return None
    errors = _seed_errors([side[:, defined].mean(1) for side in (before, after)])
    low, high = np.percentile(gaps[defined, None] + errors, (2.5, 97.5)).tolist()
    return low, high


def _seed_errors(sides: Sequence[np.ndarray]) -> np.ndarray:
    """Equally likely errors of the gap between the means of two sides' scores. A single score gives no estimate."""
    variances = {side: scores.var(ddof=1) / len(scores) for side, scores in enumerate(sides) if len(scores) > 1}
    if not (total := sum(variances.values())):
        return np.zeros(1)
    freedom = 1 / sum((each / total) ** 2 / (len(sides[side]) - 1) for side, each in variances.items())
    return total**0.5 * special.stdtrit(freedom, (np.arange(_RESAMPLES) + 0.5) / _RESAMPLES)


def reweighted(run: Matches, key: str, weights: np.ndarray) -> np.ndarray:
    """The score (R,) if each image occurred as often as `weights` (images, R) says. NaN with no object to find."""
    table = np.array(
        [[_class_ap(run, verdicts, label, weights) for label in range(len(run.classes))] for verdicts in run.rules[key]]
    )
    return np.ma.masked_invalid(table.mean(0)).mean(0).filled(np.nan)


def resample(run: Matches, key: str) -> np.ndarray:
    """The score (R,) on each draw of the images. The draws depend only on the number of images."""
    # Stored scores are paired with later ones, and NumPy promises an unchanging stream only for `RandomState`.
    random, count = np.random.RandomState(0), run.image_count
    draws = (np.bincount(random.randint(count, size=count), minlength=count) for _ in range(_RESAMPLES))
    # Counts are exact in float32, which halves the memory.
    return reweighted(run, key, np.stack([draw.astype(np.float32) for draw in draws], 1))


def _class_ap(run: Matches, verdicts: Verdicts, label: int, weights: np.ndarray) -> np.ndarray:
    """AP (R,) of one class. Only precision at hits matters, so the false alarms before each hit are summed at once."""
    outcomes, images = verdicts.outcomes[run.spans[label]], run.images[run.spans[label]]
    hits, alarms = np.flatnonzero(outcomes == HIT), np.flatnonzero(outcomes == FALSE_ALARM)
    between = sparse.csr_array(
        (np.ones(len(alarms), np.float32), (np.searchsorted(hits, alarms), images[alarms])),
        shape=(len(hits) + 1, run.image_count),
    )[:-1]
    objects = np.bincount(run.object_images[verdicts.counted & (run.object_labels == label)], minlength=run.image_count)
    result = np.full(weights.shape[1], np.nan)
    for start in range(0, len(result), _BLOCK):
        block = np.ascontiguousarray(weights[:, start : start + _BLOCK])
        right, wrong = (
            part.T.astype(np.float64, order="C").cumsum(1) for part in (block[images[hits]], between @ block)
        )
        precision = right / np.maximum(right + wrong, 1)
        for row, total in enumerate(objects @ block):
            if total:
                result[start + row] = envelope(precision[row], right[row] / total, verdicts.recalls).mean()
    return result
