"""The list of namespaces, and what admins change in it."""
