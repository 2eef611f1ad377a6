"""Ways to run a model, each from an image batch to `Detections`."""
