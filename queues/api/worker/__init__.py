"""What HTTP workers call."""
