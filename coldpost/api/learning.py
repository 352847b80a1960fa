"""`coldpost.learn`."""

from collections.abc import Callable
from typing import Any

from coldpost.api.arguments import complete
from coldpost.fitting.learnt_prior import LearntPrior
from coldpost.jobs.learning_work import Learning
from coldpost.learning.collection import Collection
from coldpost.settings import Settings


def learn(
    images: Any,
    references: Any = None,
    *,
    iterations: int | None = None,
    seed: int = 0,
    device: str | None = None,
    progress: Callable[[LearntPrior], object] | None = None,
) -> LearntPrior:
    """Learn a prior for one scanner and protocol from its own noisy images.

    Args:
        images: At least four, of 64 px or more a side: arrays of (rows, columns), images or paths; an array of (images,
            rows, columns); a series; or the path of a folder or a stack. At most 48 are read, evenly spread.
        references: A full-dose or repeated exposure for each image, in the same order and any of the same forms.
        iterations: The most steps to take. It ends sooner once the held-out images stop gaining.
        seed: The same one repeats a CPU run exactly.
        device: "cpu", "cuda" or "cuda:N". By default a GPU if there is one.
        progress: Called with the best prior so far.

    Returns:
        The `prior` for `denoise` and `denoise_series`. Its `gain` is in dB, and printing it says what it learnt.

    Example:
        >>> prior = coldpost.learn(images)
        >>> result = coldpost.denoise(image, prior=prior)
    """
    settings = Settings(iterations=iterations, seed=seed)
    return complete(Learning(Collection.given(images, references), settings), device, None, progress)
