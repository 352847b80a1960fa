"""Sentences for people that programs can tell apart. docs/notices.md lists the codes."""

from collections.abc import Iterable
from typing import Self

UNCODED = "uncoded"


class Notice(str):
    """A notice or a warning: a sentence whose wording may change, with a `code` that does not.

    Example:
        >>> has_defects = any(each.code == "defects-kept" for each in result.warnings)
    """

    __slots__ = ("code",)
    code: str

    def __new__(cls, code: str, sentence: str) -> Self:
        notice = super().__new__(cls, sentence)
        notice.code = code
        return notice

    def __reduce__(self) -> tuple[type[Self], tuple[str, str]]:
        return type(self), (self.code, str(self))

    @classmethod
    def of(cls, said: str | dict[str, str]) -> "Notice":
        """From its `stored` form, or from a bare sentence, as earlier runs and a user's operator give."""
        if isinstance(said, dict):
            return cls(said["code"], said["sentence"])
        return said if isinstance(said, Notice) else cls(UNCODED, said)

    def stored(self) -> dict[str, str]:
        return {"code": self.code, "sentence": str(self)}

    def about(self, subject: str) -> "Notice":
        """The same notice, with its `subject` in front."""
        return Notice(self.code, f"{subject}: {self}")


def codes(notices: Iterable[str]) -> list[str]:
    return [Notice.of(each).code for each in notices]
