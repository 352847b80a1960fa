"""Every error that coldpost raises on purpose. Each message is one sentence meant for a user."""


class ColdpostError(Exception):
    """The base of all of coldpost's errors."""


class ImageError(ColdpostError, ValueError):
    """An image cannot be read, used or written."""


class SettingsError(ColdpostError, ValueError):
    """A setting is unknown or out of bounds."""


class DeviceError(ColdpostError, RuntimeError):
    """A device or scheduler is missing, or has run out of memory."""


class DivergedError(ColdpostError, RuntimeError):
    """Training produced values that are not finite."""


class RunError(ColdpostError, RuntimeError):
    """A run cannot be found, started, stored or opened."""


class MethodError(ColdpostError, RuntimeError):
    """A function of the user's has failed, or returned something that is no result."""


class MissingExtraError(ColdpostError, ImportError):
    """An optional package is not installed."""


class StoppedError(ColdpostError):
    """Work was stopped before it had a result."""


def explain(error: BaseException) -> str:
    """One line about any exception, for places that must not show a traceback."""
    text = " ".join(str(error).split())
    return text if isinstance(error, ColdpostError) else f"{type(error).__name__}: {text}"


def printable(text: str) -> str:
    """Safe for a terminal, whatever a file's name holds."""
    return "".join(character if character.isprintable() else "?" for character in text)
