"""How good a result is: metrics, classical peers and comparisons."""
