"""One process of a PyTorch peer: `peers.py MODE SIZE RANK PORT THREADS STEPS`. Rank 0 prints its steps a second."""

import os
import sys
import time
from collections.abc import Callable

import torch
import torch.distributed as dist
from torch.distributed import autograd, rpc

from work import CLASSES, LEARNING_RATE, ROWS, SIZES, Size

WARM_UP = 30


class Party:
    """A worker's columns, its layers and its optimizer."""

    def __init__(self, size: Size) -> None:
        activation = torch.nn.Tanh() if size.activation == "tanh" else torch.nn.ReLU()
        self.table = torch.randn(ROWS, size.columns)
        self.layers = torch.nn.Sequential(
            torch.nn.Linear(size.columns, size.hidden), activation, torch.nn.Linear(size.hidden, CLASSES, bias=False)
        )
        self.parameters = list(self.layers.parameters())

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        logits: torch.Tensor = self.layers(self.table.index_select(0, rows))
        return logits

    def descend(self, gradients: list[torch.Tensor]) -> None:
        # Faster than torch.optim.SGD, which adds Python around the same call.
        with torch.no_grad():
            torch._foreach_add_(self.parameters, gradients, alpha=-LEARNING_RATE)


PARTY: list[Party] = []


def remote_forward(rows: torch.Tensor) -> torch.Tensor:
    return PARTY[0].forward(rows)


def remote_descend(context: int) -> None:
    gradients = autograd.get_gradients(context)
    PARTY[0].descend([gradients[parameter] for parameter in PARTY[0].parameters])


def measure(step: Callable[[torch.Tensor], None], size: Size, steps: int, rank: int) -> None:
    """Every process draws the same batches beforehand, so none is sent where the peer can avoid it."""
    batches = torch.randint(ROWS, (WARM_UP + steps, size.batch), generator=torch.Generator().manual_seed(1))
    for rows in batches[:WARM_UP]:
        step(rows)
    started = time.perf_counter()
    for rows in batches[WARM_UP:]:
        step(rows)
    if rank == 0:
        print(steps / (time.perf_counter() - started))


def one_process(size: Size, labels: torch.Tensor) -> Callable[[torch.Tensor], None]:
    first, second = Party(size), Party(size)

    def step(rows: torch.Tensor) -> None:
        loss = torch.nn.functional.cross_entropy(first.forward(rows) + second.forward(rows), labels[rows])
        gradients = list(torch.autograd.grad(loss, first.parameters + second.parameters))
        first.descend(gradients[:3])
        second.descend(gradients[3:])

    return step


def gloo(size: Size, labels: torch.Tensor, rank: int) -> Callable[[torch.Tensor], None]:
    party, buffers = Party(size), [torch.empty(size.batch, CLASSES) for _ in range(2)]

    def coordinate(rows: torch.Tensor) -> None:
        for request in [dist.irecv(buffer, worker) for worker, buffer in enumerate(buffers, 1)]:
            assert request is not None
            request.wait()
        logits = (buffers[0] + buffers[1]).requires_grad_()
        (cotangent,) = torch.autograd.grad(torch.nn.functional.cross_entropy(logits, labels[rows]), logits)
        for request in [dist.isend(cotangent, worker) for worker in (1, 2)]:
            assert request is not None
            request.wait()

    def work(rows: torch.Tensor) -> None:
        logits = party.forward(rows)
        dist.send(logits.detach(), 0)
        dist.recv(buffers[0], 0)
        party.descend(list(torch.autograd.grad(logits, party.parameters, buffers[0])))

    return work if rank else coordinate


def over_rpc(labels: torch.Tensor) -> Callable[[torch.Tensor], None]:
    def step(rows: torch.Tensor) -> None:
        with autograd.context() as context:
            parts = [rpc.rpc_async(f"node{worker}", remote_forward, (rows.clone(),)) for worker in (1, 2)]
            loss = torch.nn.functional.cross_entropy(parts[0].wait() + parts[1].wait(), labels[rows])
            autograd.backward(context, [loss])
            for update in [rpc.rpc_async(f"node{worker}", remote_descend, (context,)) for worker in (1, 2)]:
                update.wait()

    return step


def main() -> None:
    mode, size = sys.argv[1], SIZES[sys.argv[2]]
    rank, port, threads, steps = map(int, sys.argv[3:])
    os.environ.update(MASTER_ADDR="127.0.0.1", MASTER_PORT=str(port), GLOO_SOCKET_IFNAME="lo", TP_SOCKET_IFNAME="lo")
    torch.set_num_threads(threads)
    torch.set_default_dtype(torch.float64 if size.precision == "f64" else torch.float32)
    labels = torch.randint(CLASSES, (ROWS,))
    if mode == "one":
        measure(one_process(size, labels), size, steps, rank)
    elif mode == "gloo":
        dist.init_process_group("gloo", init_method=f"tcp://127.0.0.1:{port}", rank=rank, world_size=3)
        measure(gloo(size, labels, rank), size, steps, rank)
        dist.destroy_process_group()
    else:
        PARTY.append(Party(size))
        rpc.init_rpc(f"node{rank}", rank=rank, world_size=3)
        if rank == 0:
            measure(over_rpc(labels), size, steps, rank)
        rpc.shutdown()


if __name__ == "__main__":
    main()
