"""The web server of `deck serve`."""
