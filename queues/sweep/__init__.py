"""The steps of the housekeeping that every process runs."""
