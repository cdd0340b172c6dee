"""Charts, sparklines and the Activity page."""
