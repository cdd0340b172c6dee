"""The Workers page, and forgetting a worker or an engine."""
