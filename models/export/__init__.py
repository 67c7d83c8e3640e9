"""Exports real models to ONNX, each with sample inputs of several sizes."""
