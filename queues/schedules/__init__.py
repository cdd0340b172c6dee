"""Cron schedules, and the pauses that a window's schedule makes."""
