"""The overview, a queue's page, and the controls on them."""
