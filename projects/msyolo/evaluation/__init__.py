"""The registered metric, and pictures of results."""

from .metric import DetectionMetric

__all__ = ["DetectionMetric"]
