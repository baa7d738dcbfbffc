"""Pairs the weights of a model with those of its port by their values, since names do not survive a port."""
