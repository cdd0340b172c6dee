"""Each system's side of the benchmark. Its functions run in child processes, by name."""
