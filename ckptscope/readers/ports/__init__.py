"""The formats that models are ported to. They have tensors, and no graph that TensorFlow could run."""
