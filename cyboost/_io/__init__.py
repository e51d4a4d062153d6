"""Models on their way out of cyboost and into it: files, scikit-learn and ONNX."""
