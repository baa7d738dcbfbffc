"""What an artifact holds, whatever its format."""
