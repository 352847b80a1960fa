"""What the page's address holds, so that a reload or a link brings it back."""

import math
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import parse_qsl, urlencode

from coldpost_app.wording import number

Numbers = dict[str, tuple[float, ...]]

_COUNTS = {"strength": 1, "region": 4, "background": 4, "line": 4, "lesion": 2, "diameter": 1, "contrast": 1}


class Address(NamedTuple):
    run: str
    strength: float
    marks: Numbers
    """The Measure view's marks, by name."""

    @classmethod
    def of(cls, query: str) -> "Address":
        """What cannot be read is left out."""
        texts = dict(parse_qsl(query))
        found: Numbers = {}
        for name, count in _COUNTS.items():
            with suppress(ValueError):
                numbers = tuple(map(float, texts.get(name, "").split(",")))
                if len(numbers) == count and all(map(math.isfinite, numbers)):
                    found[name] = numbers
        (strength,) = found.pop("strength", (1.0,))
        return cls(texts.get("run", ""), strength if 0 <= strength <= 1 else 1.0, found)

    @property
    def query(self) -> str:
        """The URL's query string; empty without a run."""
        numbers = ({} if self.strength == 1 else {"strength": (self.strength,)}) | self.marks
        texts = {name: ",".join(map(number, each)) for name, each in numbers.items()}
        return urlencode({"run": self.run} | texts, safe=",") if self.run else ""
