"""Labelled pictures in, an ONNX model out."""
