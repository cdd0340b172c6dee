"""The first process of a worker. It runs no task: it starts, replaces and kills children."""
