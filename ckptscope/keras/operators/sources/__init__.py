"""What the operators and functions of each generation mean, as expressions."""
