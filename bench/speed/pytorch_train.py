"""Time PyTorch as it trains the model of a Chorus run on the same batches.

pytorch_serve.py tells how it is driven. Making the tensors is not timed.
On a card a step is one packed row in bfloat16.
"""

import sys
import time
from collections.abc import Sequence

import torch
from pytorch_batches import PackedBatch, Pair, SubBatch, least_padding
from pytorch_model import Model, Shape
from pytorch_serve import Message, read_job, serve
from torch import nn

# The speed does not depend on these two.
LEARNING_RATE = 1e-4
CLIP = 1.0

Step = Sequence[SubBatch | PackedBatch]


class Trainer:
    """A model and its optimiser."""

    def __init__(self, job: Message) -> None:
        self.device, self.on_card = job["device"], job["device"] == "cuda"
        self.model = Model(Shape(**job["shape"]), job["dropout"], job["smoothing"])
        self.model.to(self.device)
        if job["compile"]:
            self.model.compile_parts()
        self.parameters = list(self.model.parameters())
        self.count = sum(parameter.numel() for parameter in self.parameters)
        self.adam = torch.optim.Adam(
            self.parameters, LEARNING_RATE, (0.9, 0.98), 1e-8, fused=True
        )

    def pad(self, parts: list[list[Pair]]) -> list[SubBatch]:
        """Make the tensors of a step."""
        return [SubBatch(part) for part in parts]

    def seconds(self, batches: list[list[Pair]], sub_batches: int) -> float:
        """Take a step on each batch, and return the time that the steps took."""
        steps: list[Step] = [
            [PackedBatch(batch)]
            if self.on_card
            else self.pad(least_padding(batch, sub_batches))
            for batch in batches
        ]
        start = clock(self.device)
        self.train(steps)
        return clock(self.device) - start

    def train(self, steps: Sequence[Step]) -> None:
        """Take the steps, waiting for the device only at the end."""
        norms = []
        for step in steps:
            tokens = sum(len(part.labels) for part in step)
            self.adam.zero_grad()
            for part in step:
                with torch.autocast(self.device, torch.bfloat16, enabled=self.on_card):
                    loss = self.model(part) / tokens
                loss.backward()
            norms.append(nn.utils.clip_grad_norm_(self.parameters, CLIP))
            self.adam.step()
        if not torch.stack(norms).isfinite().all():
            sys.exit("a gradient is not finite")


def clock(device: str) -> float:
    """Return the time at which the device has done its work."""
    torch.get_device_module(device).synchronize()
    return time.perf_counter()


def batches_of(request: Message) -> list[list[Pair]]:
    """Return the batches of a turn."""
    return [[(p["Source"], p["Target"]) for p in batch] for batch in request["batches"]]


def main() -> None:
    """Serve the job that the argument names."""
    job = read_job()
    trainer = Trainer(job)
    serve(
        {"parameters": trainer.count},
        job["compile"],
        lambda request: trainer.seconds(batches_of(request), request["sub_batches"]),
    )


if __name__ == "__main__":
    main()
