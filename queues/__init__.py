__version__ = "0.1.0"  # Both distributions read theirs here.
