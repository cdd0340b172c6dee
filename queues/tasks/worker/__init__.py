"""The process that runs Django tasks."""
