"""The libraries that can run an ONNX model, behind one interface."""
