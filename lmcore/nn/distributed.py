"""Data-parallel training across the MPI ranks that `mpiexec` or `srun` starts."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from lmcore.arrays import Ints
from lmcore.errors import CommandError, PausedError, UserError
from lmcore.nn.parameters import Parameters
from lmcore.runtime.launcher import count_launched_ranks, select_srun_option


class ProcessGroup:
    """The ranks of an MPI `communicator`, or this process alone if it is None."""

    def __init__(self, communicator: Any = None) -> None:
        self._communicator = communicator
        self.rank: int = communicator.rank if communicator else 0
        self.size: int = communicator.size if communicator else 1
        self.is_root_rank = self.rank == 0

    def shard_sentences(self, indices: Ints, sizes: Ints) -> Ints:
        """Return this rank's subset of the sentence `indices`, given `sizes`, the token counts of the whole corpus.

        Sentences are assigned greedily, longest first, to the rank with the fewest tokens.
        """
        if self.size == 1:
            return indices
        token_counts, shard = [0] * self.size, []
        for index in indices[np.argsort(-sizes[indices], kind="stable")]:
            rank = token_counts.index(min(token_counts))
            token_counts[rank] += int(sizes[index])
            if rank == self.rank:
                shard.append(index)
        return np.array(shard, np.int64)

    def all_gather(self, item: Any) -> list[Any]:
        """Return the `item` of every rank, in rank order. Blocks until all ranks have called it."""
        return list(self._communicator.allgather(item)) if self._communicator else [item]

    def reduce_sums(self, sums: Mapping[str, float]) -> dict[str, float]:
        """Add `sums` across all ranks, key by key."""
        total: Counter[str] = Counter()
        for rank_sums in self.all_gather(sums):
            total.update(rank_sums)
        return dict(total)

    def sum_gradients(self, parameters: Parameters) -> None:
        """Sum each weight's gradient across all ranks, in place. For a table, only active rows are sent."""
        if self.size == 1:
            return
        from mpi4py import MPI

        for weight in parameters.weights.values():
            if weight.active_rows is not None:
                self._communicator.Allreduce(MPI.IN_PLACE, weight.active_rows, MPI.LOR)
            if weight.active_rows is None or weight.active_rows.all():
                self._communicator.Allreduce(MPI.IN_PLACE, weight.gradient)
            else:
                rows = weight.gradient[weight.active_rows]
                self._communicator.Allreduce(MPI.IN_PLACE, rows)
                weight.gradient[weight.active_rows] = rows


@contextmanager
def join_process_group() -> Iterator[ProcessGroup]:
    """Yield the group of launched ranks. An exception other than `PausedError` aborts all of them at exit.

    Raises:
        UserError: Several ranks were launched, but MPI is not installed or does not connect them.
    """
    rank_count = count_launched_ranks()
    if rank_count == 1:
        yield ProcessGroup()
        return
    try:
        from mpi4py import MPI
        from mpi4py.run import set_abort_status
    except ImportError, RuntimeError:
        raise UserError(f"running {rank_count} ranks requires MPI: pip install mpi4py mpich") from None
    if (world_size := MPI.COMM_WORLD.size) != rank_count:
        raise UserError(
            f"{rank_count} tasks were started, but MPI's world size is {world_size}; "
            f"this MPI library needs `srun {select_srun_option()}` or its own `mpiexec`"
        )
    try:
        yield ProcessGroup(MPI.COMM_WORLD)
    except PausedError:
        raise
    except BaseException as error:
        # A normal exit would deadlock: MPI_Finalize waits for the other ranks, which wait for this one.
        set_abort_status(error.exit_status if isinstance(error, CommandError) else 1)
        raise
