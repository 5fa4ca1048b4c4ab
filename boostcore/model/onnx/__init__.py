"""Models as graphs of standard ONNX operators. Only this package imports `onnx`."""
