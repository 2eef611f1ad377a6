"""The widths and depths of YOLO11 and YOLOv8 at scales n to x."""

from dataclasses import dataclass

from .choices import check_choices


@dataclass(frozen=True)
class Scale:
    """`widths` are the channels at P1 to P5. `depth` is the units in a block; YOLOv8's P3 and P4 stages double it."""

    widths: tuple[int, int, int, int, int]
    depth: int
    c3k_everywhere: bool = False


YOLO11 = {
    "n": Scale((16, 32, 64, 128, 256), 1),
    "s": Scale((32, 64, 128, 256, 512), 1),
    "m": Scale((64, 128, 256, 512, 512), 1, c3k_everywhere=True),
    "l": Scale((64, 128, 256, 512, 512), 2, c3k_everywhere=True),
    "x": Scale((96, 192, 384, 768, 768), 2, c3k_everywhere=True),
}
YOLOV8 = {
    "n": Scale((16, 32, 64, 128, 256), 1),
    "s": Scale((32, 64, 128, 256, 512), 1),
    "m": Scale((48, 96, 192, 384, 576), 2),
    "l": Scale((64, 128, 256, 512, 512), 3),
    "x": Scale((80, 160, 320, 640, 640), 3),
}


def look_up(table: dict[str, Scale], scale: str) -> Scale:
    check_choices("scale", [scale], table)
    return table[scale]
