"""Passwords as Argon2id hashes, with argon2-cffi's own choice of costs."""

import argon2

_HASHER = argon2.PasswordHasher()


def hashed(password: str) -> str:
    return _HASHER.hash(password)


def is_hash(stored: str) -> bool:
    """A damaged hash is one too, or a conversion would make it a password."""
    return stored.startswith("$argon2")


def matches(stored: str | None, password: str) -> bool:
    """Whether `password` is the `stored` one, a hash. It is None for an unknown user."""
    if stored is None:
        hashed(password)  # takes as long as a check, so that the delay does not tell which names exist
        return False
    try:
        return _HASHER.verify(stored, password)
    except (argon2.exceptions.VerificationError, ValueError):
        return False
