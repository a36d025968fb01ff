"""Who gets which device, without Ray."""

import pytest
import torch
from errands import Errand, ParallelErrand

from raybench.config.settings import Gpu
from raybench.engine import watchdog
from raybench.engine.messages import EngineSetup, Notice, Outcome, Request
from raybench.engine.nodes import launch_failures
from raybench.engine.preflight import trials_per_node
from raybench.engine.task_queue import TaskQueue
from raybench.errors import EngineError
from raybench.hardware.machine import Hardware
from raybench.storage.store import Store

OUT_OF_MEMORY = torch.OutOfMemoryError("CUDA out of memory")


def queue_of(nodes, *tasks, devices=None, per_device=1, gpu=True, local=False, growing=False):
    """A queue with these nodes alive, which collects what it says in `.replies` and reports in `.outcomes`."""
    per_node = max(nodes.values())
    hardware = Hardware(devices or sum(nodes.values()), per_node, 2**33 if gpu else None, 16, 2**36)
    replies, outcomes = [], []
    setup = EngineSetup(Store("unused"), hardware, per_node * per_device, Gpu())
    queue = TaskQueue(setup, replies.append, lambda _, outcome: outcomes.append(outcome), local)
    queue.replies, queue.outcomes = replies, outcomes
    queue.resize(nodes, growing)
    for task in tasks:
        queue.add(Request(task, task.name))
    return queue


def placed(queue):
    return ["".join(reservation.placement.nodes) for reservation in queue.admitted]


def test_gpus_that_have_not_arrived_are_asked_for_and_not_counted_on():
    queue = queue_of({"a": 4}, ParallelErrand("gan", None), *map(Errand, "xyz"), devices=8)
    assert (placed(queue), queue.clearing, queue.slots, queue.demand()) == (["aaaa"], {"a"}, 0, 7)
    queue.start(queue.admitted[0])
    queue.resize({"a": 4, "b": 4})
    assert (queue.clearing, queue.slots) == (set(), 4)


def test_a_generator_stays_on_one_node_if_one_can_hold_it():
    queue = queue_of({"a": 4, "b": 4}, *(ParallelErrand(str(n), size) for n, size in enumerate([3, 3, 2])))
    assert placed(queue) == ["aaa", "bbb"]  # although two GPUs are free
    first = queue.admitted.popleft()
    queue.release(first, Outcome(first.request.task.key))
    assert placed(queue) == ["bbb", "aa"]
    assert placed(queue_of({"a": 4, "b": 4}, ParallelErrand("large", 8))) == ["aaaabbbb"]


def test_a_generator_spans_the_single_gpu_nodes_that_came():
    queue = queue_of({"a": 1}, ParallelErrand("gan", None), devices=3, growing=True)
    assert (placed(queue), queue.slots, queue.demand()) == ([], 1, 3)
    queue.resize({"a": 1, "b": 1})
    assert placed(queue) == ["ab"]


def test_five_generators_leave_no_core_idle():
    queue = queue_of({"a": 2}, *map(ParallelErrand, "12345"), gpu=False, local=True)
    slots = []
    while queue.admitted:
        slots.append((len(queue.admitted), queue.slots))
        first = queue.admitted.popleft()
        queue.release(first, Outcome(first.request.task.key))
    assert slots == [(2, 0)] * 4 + [(1, 1)]


def test_running_out_of_gpu_memory_is_retried_with_fewer_trials():
    queue = queue_of({"a": 1}, *map(Errand, "123456"), per_device=4)

    def round_of_failures():
        requests = list(iter(lambda: queue.take(str(queue.running)), None))
        for trial, request in enumerate(requests):
            queue.finish(str(trial), Outcome.of(request.task.key, OUT_OF_MEMORY))
        return len(requests)

    assert [round_of_failures() for _ in range(3)] == [4, 2, 1]
    assert queue.replies == [Notice(f"A GPU ran out of memory, so each now runs {n} at a time.") for n in (2, 1)]
    assert not queue.outcomes
    while round_of_failures():
        pass
    assert [outcome.error for outcome in queue.outcomes] == ["CUDA out of memory"] * 6


def test_a_generator_that_runs_out_of_memory_beside_idle_trials_gets_the_gpu_to_itself():
    queue = queue_of({"a": 1}, gan := ParallelErrand("gan"), per_device=4, local=True)
    assert not queue.clearing
    queue.release(queue.admitted.popleft(), Outcome.of(gan.key, OUT_OF_MEMORY))
    assert (placed(queue), queue.clearing, queue.outcomes) == (["a"], {"a"}, [])


@pytest.mark.parametrize(
    ("gpus", "gpu_gib", "free_gib", "share", "exclusive", "trials"),
    [
        (1, 8, 16, None, False, 3),
        (2, 80, 128, None, False, 16),
        (2, 80, 128, None, True, 2),
        (2, 80, 128, True, True, 16),
        (2, 80, 128, False, False, 2),
        (1, 2, 16, None, False, 1),
        (0, None, 8, None, False, 3),
    ],
)
def test_as_many_trials_run_at_once_as_memory_holds(gpus, gpu_gib, free_gib, share, exclusive, trials):
    hardware = Hardware(gpus or 16, gpus or 16, gpu_gib and gpu_gib * 2**30, 16, free_gib * 2**30, exclusive)
    assert trials_per_node(hardware, 2 * 2**30, share) == trials


def test_a_wait_is_explained_once_within_a_minute_and_does_not_last_for_ever(monkeypatch):
    said, now = [], [0]
    monkeypatch.setattr("time.monotonic", lambda: now[0])
    queue = queue_of({"a": 1}, ParallelErrand("too large", 2), devices=2)
    dog = watchdog.Watchdog(lambda reason: said.append((now[0], reason)))
    with pytest.raises(EngineError, match=r"no work could start for 30 minutes\. Too few\."):
        for now[0] in range(0, 3600, 2):
            dog.watch(queue.stalled_for(), lambda: "Too few.")
    assert said == [(46, "Too few.")]


def test_the_autoscalers_failure_is_read_from_rays_status():
    from ray.autoscaler.v2.schema import ClusterStatus, LaunchRequest
    from ray.autoscaler.v2.utils import ClusterStatusFormatter

    def sentence(*failed):
        return launch_failures(ClusterStatusFormatter._failed_node_report(ClusterStatus(failed_launches=failed), True))

    failed = LaunchRequest("g5", "gpu", 1, LaunchRequest.Status.FAILED, 0, details="MaxSpotInstanceCountExceeded")
    assert sentence(failed) == " The autoscaler cannot launch 'gpu': LaunchFailed - MaxSpotInstanceCountExceeded"
    assert sentence() == ""
