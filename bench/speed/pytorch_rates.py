"""Print a card's rates of arithmetic and of memory, as JSON."""

import json
from collections.abc import Callable

import torch
from pytorch_train import clock

SIDE = 8192


def best_rate(work: Callable[[], object], amount: int) -> float:
    """Return how much of an amount is done in a second, at best."""

    def rate(times: int) -> float:
        start = clock("cuda")
        for _ in range(times):
            work()
        return times * amount / (clock("cuda") - start)

    return max(rate(10) for _ in range(5))


def main() -> None:
    """Multiply square bf16 matrices of random numbers, and copy a large tensor."""
    left, right = torch.randn(2, SIDE, SIDE, device="cuda", dtype=torch.bfloat16)
    to, source = torch.randn(2, 1 << 29, device="cuda")
    rates = {
        "device": torch.cuda.get_device_name(),
        "matrix_rate": best_rate(lambda: left @ right, 2 * SIDE**3),
        "memory_rate": best_rate(lambda: to.copy_(source), 2 * source.nbytes),
    }
    print(json.dumps(rates))


if __name__ == "__main__":
    main()
