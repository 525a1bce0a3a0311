"""What learned and built models share."""
