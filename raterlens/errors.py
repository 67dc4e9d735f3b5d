"""Exceptions that are reported to the user as a message, without a traceback."""


class InputError(ValueError):
    """An invalid file, mapping or option. The message names the cause and the remedy."""


class ToolchainError(RuntimeError):
    """A failure to install CmdStan or Redis, or to compile a Stan program."""


class FitError(RuntimeError):
    """A failure to fit a model to valid data."""
