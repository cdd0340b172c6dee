"""What gates call."""
