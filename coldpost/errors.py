"""Every error that coldpost raises on purpose. Each message is one sentence meant for a user."""


class ColdpostError(Exception):
    """The base of all of coldpost's errors."""


class ImageError(ColdpostError, ValueError):
    """An image cannot be read, used or written."""


class TransposedError(ImageError):
    """A sinogram's views are its columns. The page gives other advice on that `finding`."""

    def __init__(self, finding: str) -> None:
        super().__init__(finding)
        self.finding = f"The sinogram is transposed: {finding}."

    def __str__(self) -> str:
        return f"{self.finding} Each row must be one view."


class SettingsError(ColdpostError, ValueError):
    """A setting is unknown or out of bounds."""


class PriorError(ColdpostError, ValueError):
    """A learnt prior's file that cannot be used."""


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


def is_lack_of_memory(error: BaseException) -> bool:
    """Whether the main memory ran out. torch says so in a RuntimeError's text alone."""
    signs = "DefaultCPUAllocator", "bad_alloc", "bad allocation", "Cannot allocate memory"
    return isinstance(error, MemoryError) or (
        isinstance(error, RuntimeError | OSError) and any(sign in str(error) for sign in signs)
    )


def raise_lack_of_memory(error: Exception) -> None:
    """Raise a `DeviceError` if memory ran out, so that a handler does not blame a sound file."""
    if is_lack_of_memory(error):
        raise DeviceError(explain(error)) from error


def explain(error: BaseException) -> str:
    """One line about any exception, for places that must not show a traceback."""
    if is_lack_of_memory(error):
        return "The computer ran out of memory; try a region or a smaller size, or close other programs."
    text = " ".join(str(error).split())
    return text if isinstance(error, ColdpostError) else f"{type(error).__name__}: {text}"


def printable(text: str) -> str:
    """Safe for a terminal, whatever a file's name holds."""
    return "".join(character if character.isprintable() else "?" for character in text)
