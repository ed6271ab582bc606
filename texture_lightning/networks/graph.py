"""What a forward pass really used, read from its autograd graph."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from torch import Tensor


def count_uses(outputs: Iterable[Tensor]) -> Counter[Any]:
    """Return how often the result of each autograd node behind `outputs` is read or returned."""
    uses: Counter[Any] = Counter()
    pending: list[Any] = [output.grad_fn for output in outputs]
    while pending:
        if (node := pending.pop()) is not None:
            uses[node] += 1
            if uses[node] == 1:
                pending += [source for source, _ in node.next_functions]
    return uses
