"""What workers do: enqueue, claim, heartbeat, finish, sweep and wake-ups."""
