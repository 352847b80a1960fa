"""Passwords as Argon2id hashes, with argon2-cffi's own choice of costs."""

import hmac

import argon2

_HASHER = argon2.PasswordHasher()


def hashed(password: str) -> str:
    return _HASHER.hash(password)


def is_hash(stored: str) -> bool:
    """A damaged hash is one too, or it would serve as a plain password."""
    return stored.startswith("$argon2")


def matches(stored: str | None, password: str) -> bool:
    """Whether `password` is the `stored` one, which is a hash, plain text or missing."""
    if stored is None or not is_hash(stored):
        hashed(password)  # takes as long as a check, so that the delay does not tell which names exist
        return stored is not None and hmac.compare_digest(ascii(stored), ascii(password))
    try:
        return _HASHER.verify(stored, password)
    except (argon2.exceptions.VerificationError, ValueError):
        return False
