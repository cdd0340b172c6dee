"""What workers do: enqueue, claim, heartbeat, finish, and hear of changes."""
