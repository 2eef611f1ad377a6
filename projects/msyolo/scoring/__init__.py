"""Matching and average precision for oriented or upright detections. docs/evaluation.md defines each score."""

from msyolo.structures import Detections, Truth

from .bootstrap import paired_bootstrap
from .summary import Matches, score
from .table import format_table

__all__ = ["Detections", "Matches", "Truth", "format_table", "paired_bootstrap", "score"]
