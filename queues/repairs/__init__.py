"""Searching jobs, and acting on many at once."""
