"""The pages for maintenance windows."""
