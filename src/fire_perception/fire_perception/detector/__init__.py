"""Finds flames and smoke in one frame, with an ONNX model and no torch."""
