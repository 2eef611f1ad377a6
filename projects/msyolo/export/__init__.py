"""A checkpoint as an ONNX graph, or as a small file to share."""
