"""The user's choices about the image and its noise, and the problem that follows from them."""

from dataclasses import dataclass, field, replace
from functools import cache, cached_property

from coldpost.evaluation.peers import best_blur
from coldpost.fitting.problem import Problem
from coldpost.images.files import decode_image, read_sample
from coldpost.images.image import Image

OWN, SIMULATED, REFERENCE = NOISE_MODES = ("Its own", "Simulated", "With reference")
SAMPLE_SIZE = 256
_MOST_BLURRED_PIXELS = 1024**2  # tuning a blur on more would keep the user waiting


@dataclass(frozen=True, eq=False)
class Source:
    image: Image
    sample: str | None = None
    data: bytes | None = field(default=None, repr=False)
    """The file of an upload that has other frames."""
    size: int | None = None
    mode: str = OWN
    added_noise: float = 0.1
    reference: Image | None = None
    noise_level: float | None = None
    """In the image's units, as the page shows them."""
    noise_correlation: float | None = None
    given: Problem | None = None
    """A stored run's problem, which stands until a choice changes."""

    @classmethod
    def of_upload(cls, data: bytes, name: str, frame: int = 0) -> "Source":
        image = decode_image(data, name, frame)
        return cls(image, data=data if image.frames > 1 else None)

    @classmethod
    def of_problem(cls, problem: Problem) -> "Source":
        mode = OWN if problem.reference is None else REFERENCE
        return cls(problem.image, mode=mode, reference=problem.reference, given=replace(problem, region=None))

    @cached_property
    def estimated(self) -> Problem:
        """With the noise as estimated."""
        if self.given is not None:
            return self.given
        image = self._at_size(self.image)
        if self.mode == SIMULATED:
            return Problem.simulated(image, self.added_noise)
        return Problem.of(image, self._at_size(self.reference) if self.mode == REFERENCE and self.reference else None)

    @cached_property
    def problem(self) -> Problem:
        level = self.noise_level and self.noise_level / abs(self.image.slope)
        return self.estimated.with_noise(level, self.noise_correlation)

    @cached_property
    def blur_psnr(self) -> float | None:
        problem = self.estimated
        affordable = problem.reference is not None and problem.image.pixels.size <= _MOST_BLURRED_PIXELS
        return problem.score(best_blur(problem)) if affordable else None

    def prepared(self) -> "Source":
        """With the slow properties computed, which is work for a background thread."""
        _ = self.problem, self.blur_psnr
        return self

    def _at_size(self, image: Image) -> Image:
        return image if self.size is None else image.shrunk(self.size)


@cache
def sample_source(name: str) -> Source:
    """A sample as the paper would set it up. All pages share it."""
    return Source(read_sample(name), name, size=SAMPLE_SIZE, mode=SIMULATED).prepared()
