"""The error that tools show as one message, with no traceback."""


class UserError(ValueError):
    """Something the user can fix. The message names the bad value and the remedy."""
