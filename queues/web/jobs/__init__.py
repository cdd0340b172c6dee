"""The pages for jobs, failures and repairs."""
