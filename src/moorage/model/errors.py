"""The one error that reaches a user as a line of text, never as a traceback."""


class UserError(Exception):
    """Something the user can put right. The message is one line that names the cause and the remedy."""
