"""The one training loop, what goes into it, and what comes out."""
