"""Learning a prior for one protocol from a collection of its noisy images."""
