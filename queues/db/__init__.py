"""Queries, transactions, locks, and the SQL functions with their installation."""
