"""Every difference between two models, and none of the noise of a second export."""
