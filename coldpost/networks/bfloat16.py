"""Convolutions in bfloat16, on the processors that gain from it."""

from __future__ import annotations

from coldpost.deferred import torch


def has_bfloat16() -> bool:
    """With these instructions it halves the time. Without, it is slower than float32."""
    return torch.cpu._is_avx512_bf16_supported()


def in_bfloat16() -> torch.autocast:
    return torch.autocast("cpu", enabled=has_bfloat16())
