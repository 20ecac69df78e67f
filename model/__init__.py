"""Words, language detection and the ONNX classifier."""
