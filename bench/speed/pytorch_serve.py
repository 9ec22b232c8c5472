"""Answer the Go program in this folder, so that one process can take many turns.

A script's argument is a JSON file with its job. It prints a line of JSON when it is
ready, and then another for each line of JSON that it reads.
"""

import json
import resource
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch._dynamo.utils import counters

Message = dict[str, Any]


def read_job() -> Message:
    """Return the job that the argument names, and take its threads."""
    job: Message = json.loads(Path(sys.argv[1]).read_text())
    torch.set_num_threads(job["threads"])
    torch.manual_seed(1)
    # Past its limit of recompilations PyTorch would quietly run eager code.
    torch._dynamo.config.recompile_limit = 64
    torch._dynamo.config.fail_on_recompile_limit_hit = True
    return job


def serve(ready: Message, compiles: bool, turn: Callable[[Message], float]) -> None:
    """Answer each request with the seconds that turn gives for it.

    A turn in which anything was compiled is taken again, unless it is a warm-up.
    """
    print(json.dumps(ready), flush=True)
    for line in sys.stdin:
        request, before = json.loads(line), graphs()
        seconds = turn(request)
        while graphs() != before and not request["untimed"]:
            before, seconds = graphs(), turn(request)
        if compiles and graphs() == 0:
            sys.exit("torch.compile compiled nothing")
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        print(json.dumps({"seconds": seconds, "max_rss": peak}), flush=True)


def graphs() -> int:
    """Return how many graphs have been compiled."""
    return int(counters["stats"]["unique_graphs"])
