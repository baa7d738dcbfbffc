"""Tensors as a `.npz` or `.safetensors` file."""
