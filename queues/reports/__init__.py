"""What is shown. Read-only."""
