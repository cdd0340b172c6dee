"""What operators do. Each function checks permission, locks, changes and audits."""
