"""Running a trained detector: on images, on whole scenes, and as an export."""
