"""Matching and average precision for oriented or upright detections. docs/evaluation.md defines each score."""

from .records import Detections, Truth
from .summary import score
from .table import format_table

__all__ = ["Detections", "Truth", "format_table", "score"]
