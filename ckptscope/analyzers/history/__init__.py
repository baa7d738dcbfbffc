"""What happened during training, from what a training folder still holds."""
