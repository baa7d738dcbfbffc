"""What can be known from the checkpoint alone. To add a check, write its function and list it in `alone`."""
