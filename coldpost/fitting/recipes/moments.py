"""The running mean and variance of a network's outputs."""

from coldpost.deferred import Tensor


def accumulate(mean: Tensor, variance: Tensor, draws: Tensor, share: float | Tensor) -> None:
    """Give `draws`, (count, rows, columns), the weight `share` in the two moments, in place."""
    own = draws.mean(0)
    spread, change = (draws - own).square_().mean(0), own.sub_(mean)
    variance.lerp_(spread.add_((1 - share) * change.square()), share)
    mean.add_(change.mul_(share))
