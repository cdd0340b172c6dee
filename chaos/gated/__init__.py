"""Celery and RQ workers with gates, on a Redis of the run's own."""
