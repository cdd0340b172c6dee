"""The Schedules page, of recurring tasks."""
