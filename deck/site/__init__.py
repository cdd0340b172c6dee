"""What the stand-alone site adds around the app: people, sign-in, error pages and logs."""
