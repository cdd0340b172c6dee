"""The pages for jobs and repairs."""
