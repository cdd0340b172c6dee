class SetupError(Exception):
    """The site cannot start as it is set up. The message names the cause and the fix."""
