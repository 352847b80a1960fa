"""Convolutions in bfloat16, on the processors that gain from it."""

import torch

HAS_BFLOAT16 = torch.cpu._is_avx512_bf16_supported()
"""With these instructions it halves the time. Without, it is slower than float32."""


def in_bfloat16() -> torch.autocast:
    return torch.autocast("cpu", enabled=HAS_BFLOAT16)
