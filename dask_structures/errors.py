"""Errors whose message alone tells the user what is wrong."""


class StructuresError(ValueError):
    """Bad input or an unsafe request. The command line prints it as one line."""


class BadImage(StructuresError):
    """One file cannot be used. It becomes a failed row, and the run goes on."""
