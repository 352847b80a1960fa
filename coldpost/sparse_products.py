"""Products of constant sparse matrices with tensors that need gradients."""

from functools import cache
from typing import Any

from scipy import sparse

from coldpost.deferred import Tensor, functional, torch


class SparseMatrix:
    """A constant matrix. `embedding_bag` is torch's quickest sparse-times-dense product."""

    def __init__(self, matrix: Any, like: Tensor) -> None:
        rows = sparse.csr_array(matrix)
        rows.eliminate_zeros()
        self._columns = torch.tensor(rows.indices, dtype=torch.int32, device=like.device)
        self._starts = torch.tensor(rows.indptr, dtype=torch.int32, device=like.device)
        self._values = torch.tensor(rows.data, dtype=like.dtype, device=like.device)

    def __matmul__(self, dense: Tensor) -> Tensor:
        return functional.embedding_bag(
            self._columns,
            dense.detach().contiguous(),
            self._starts,
            mode="sum",
            per_sample_weights=self._values,
            include_last_offset=True,
        )


def product(dense: Tensor, matrix: SparseMatrix, transposed: SparseMatrix) -> Tensor:
    """`matrix @ dense`, whose gradient is a product with `transposed`."""
    return _function().apply(dense, matrix, transposed)


@cache
def _function() -> Any:
    class Product(torch.autograd.Function):
        @staticmethod
        def forward(ctx: Any, dense: Tensor, matrix: SparseMatrix, transposed: SparseMatrix) -> Tensor:
            ctx.transposed = transposed
            return matrix @ dense

        @staticmethod
        def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
            return ctx.transposed @ gradient, None, None

    return Product
