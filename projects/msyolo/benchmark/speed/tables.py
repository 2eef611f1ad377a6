"""The tables of `tools/speed.py`."""

import statistics
from collections.abc import Iterator, Sequence
from typing import Any

from msyolo.benchmark.report.markup import Table
from msyolo.benchmark.tables import Record
from msyolo.benchmark.timing import STAGES
from msyolo.defaults import SCORE_THR


def speed_tables(results: Record) -> list[Table]:
    ratios = [*_peer_ratios(results["inference"]), *_size_ratios(results), *_training_ratios(results["training"])]
    tables = [
        _complexity(results["complexity"]),
        _inference(results),
        _training(results),
        Table(
            "Ratios",
            ["Model", "Against", "Terms", "Measure", "Median", "Range"],
            ratios,
            ["Each ratio is taken within a round, in which the two sides take turns."],
        ),
    ]
    return [table for table in tables if table.rows]


def median(record: Record, key: str) -> float:
    return statistics.median(each[key] for each in record["rounds"])


def _peak(record: Record) -> str:
    return f"{record['rounds'][-1]['peak_mb']:.0f}"


def _mode(record: Record) -> str:
    return f"{record['runtime']} {record['precision']}"


def _complexity(records: Sequence[Record]) -> Table:
    rows = [
        [
            each["model"],
            f"{each['imgsz']} px",
            f"{each['parameters']:,}",
            f"{each['gflops']:.2f}",
            f"{each['activation_mb']:.1f}",
        ]
        for each in records
    ]
    notes = [
        "GFLOPs are twice the multiply-adds of convolutions and matrix products, for one square image.",
        "Activation MB is the most that its tensors hold at once, in plain PyTorch and float32.",
    ]
    return Table("Size", ["Model", "Input", "Parameters", "GFLOPs", "Activation MB"], rows, notes)


def _inference(results: Record) -> Table:
    rows = [
        [
            each["model"],
            f"{each['imgsz']} px",
            _mode(each),
            str(each["batch"]),
            *(f"{median(each, key):.1f}" for key in (*STAGES, "total")),
            f"{1000 / median(each, 'total'):.1f}",
            f"{median(each, 'boxes'):.1f}",
            _peak(each),
        ]
        for each in results["inference"]
    ]
    untrained = [*results["untrained"], *filter(None, [results["peer"]])]
    notes = [
        f"Machine: {results['machine']}.",
        f"Images: {results['images']} squares from {results['data']}. Score threshold: {SCORE_THR}.",
    ]
    if untrained:
        notes.append(
            f"Untrained: {', '.join(untrained)}. Where Boxes is 0, there is nothing to suppress, and our YOLO heads "
            "skip their box towers. That is the best case, so time a checkpoint too."
        )
    header = ["Model", "Input", "Runtime", "Batch", "Pre", "Network", "Post", "Total", "Images/s", "Boxes", "Peak MB"]
    return Table("Inference, in milliseconds per image", header, rows, notes)


def _training(results: Record) -> Table:
    rows = []
    for each in results["training"]:
        images, seconds = each["rounds"][0]["images"], median(each, "seconds")
        counts = [each["batch"], images, len(each["rounds"])]
        speed = [f"{seconds:.1f}", f"{images / seconds:.1f}"]
        rows.append([each["model"], f"{each['imgsz']} px", *map(str, counts), *speed, _peak(each)])
    header = ["Model", "Input", "Batch", "Images", "Epochs", "Seconds", "Images/s", "Peak MB"]
    note = "The median whole epoch, with loading, augmentation and its checkpoint, and without validation."
    return Table("Training", header, rows, [note])


def _like(record: Record, records: Sequence[Record], *keys: str, **values: Any) -> Iterator[Record]:
    """The records that share `keys` with `record`, and have `values`."""
    wanted = {key: record[key] for key in keys} | values
    return (each for each in records if all(each[key] == value for key, value in wanted.items()))


def ratio(above: Record, below: Record, key: str, below_scale: float = 1) -> list[str]:
    """The median and the range of a ratio that is taken within each round."""
    pairs = zip(above["rounds"], below["rounds"], strict=True)
    ratios = [first[key] / second[key] / below_scale for first, second in pairs]
    return [f"{statistics.median(ratios):.2f}", f"{min(ratios):.2f} to {max(ratios):.2f}"]


def _peer_ratios(records: Sequence[Record]) -> Iterator[list[str]]:
    for ours in records:
        terms = f"{ours['imgsz']} px, batch {ours['batch']}"
        for peer in _like(ours, records, "imgsz", "batch", model=ours.get("peer")):
            pair = ours["model"], peer["model"]
            if ours["default"] and peer["default"]:
                modes = f"{_mode(ours)} against its default"
                yield [*pair, f"{terms}, {modes}", "times as fast", *ratio(peer, ours, "total")]
            if _mode(ours) == _mode(peer):
                yield [*pair, f"{terms}, both {_mode(ours)}", "times its time", *ratio(ours, peer, "total")]


def _size_ratios(results: Record) -> Iterator[list[str]]:
    """Each of our models at each input size, against itself at the first."""
    for each in results["inference"]:
        first = next(_like(each, results["inference"], "model", "batch", "default"))
        if "peer" in each and each["default"] and each is not first:
            pair, terms = (
                [each["model"], f"itself at {first['imgsz']} px"],
                f"{each['imgsz']} px, batch {each['batch']}",
            )
            yield [*pair, f"{terms}, {_mode(each)}", "times its time", *ratio(each, first, "total")]
            if each["batch"] == 1:
                above, below = (next(_like(one, results["complexity"], "model", "imgsz")) for one in (each, first))
                memory = f"{above['activation_mb'] / below['activation_mb']:.2f}"
                yield [*pair, f"{terms}, torch float32", "times its activation memory", memory, "-"]


def _training_ratios(records: Sequence[Record]) -> Iterator[list[str]]:
    for ours in records:
        for peer in _like(ours, records, "imgsz", "batch", model=ours.get("peer")):
            # An epoch of the peer's is shorter if it has left images out.
            share = peer["rounds"][0]["images"] / ours["rounds"][0]["images"]
            terms = f"{ours['imgsz']} px, batch {ours['batch']}, training"
            yield [ours["model"], peer["model"], terms, "times as fast", *ratio(peer, ours, "seconds", share)]
