"""Cron, for windows and recurring tasks, and the pauses that a window's schedule makes."""
