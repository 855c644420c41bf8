class LaunchError(Exception):
    """A reason, fit to print as it is, why a server command can't go on."""
