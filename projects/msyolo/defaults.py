"""Defaults and choices that several layers share."""

SCORE_THR = 0.25
"""The lowest score of a detection that is predicted, drawn or timed. Scoring goes down to the config's own."""

OUTPUT_FILES = {
    "jpg": "{}.jpg",
    "dota": "{}.txt",
    "geojson": "{}.geojson",
    "gpkg": "{}.gpkg",
    "csv": "{}.csv",
    "coco": "{}.coco.json",
    "yolo": "labels/{}.txt",
    "labelme": "{}.json",
}
"""Each format that prediction writes, and its file for a stem."""

DEFAULT_FORMATS = ("jpg", "dota", "geojson")

RUNTIMES = ("auto", "torch", "cuda-graphs", "onnxruntime", "openvino")
PRECISIONS = ("auto", "float32", "bfloat16", "float16")
LAUNCHERS = ("none", "pytorch", "slurm", "mpi")
