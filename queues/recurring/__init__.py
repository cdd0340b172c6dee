"""Recurring tasks: what workers declare, and the one job that each occurrence makes.

Here a *schedule* is a recurring task's row, `TaskSchedule`. Cron itself is in `queues.schedules`.
"""
