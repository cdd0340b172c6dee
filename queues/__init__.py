__version__ = "0.2.0"  # Both distributions read theirs here.
