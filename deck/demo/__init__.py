"""`deck demo`: a small shop's background work, done by real workers."""
