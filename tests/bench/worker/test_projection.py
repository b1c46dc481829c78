"""Projected loops, on a clock that each step moves by a known amount."""

import contextvars
import mmap
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tissuebench.bench.worker.projection import Projector, resident_pages
from tissuebench.methods import track
from tissuebench.methods.progress import shortening


class Work:
    def __init__(self):
        self.seconds, self.steps, self.memory = 0.0, [], 1000

    def __call__(self, step, seconds=1.0, grows=0):
        self.memory += grows
        self.seconds += seconds
        self.steps.append(step)


def projected(method, epochs=5):
    """What ran, and the projected seconds; None if nothing was cut."""
    work = Work()
    projector = Projector(
        epochs, lambda: (work.seconds, work.seconds / 2), resident=lambda: work.memory
    )
    with shortening(projector):
        method(work)
    if not (skipped := projector.skipped):
        return work.steps, None
    assert skipped["cpu_s"] == pytest.approx(skipped["wall_s"] / 2)
    return work.steps, work.seconds + skipped["wall_s"]


def test_the_first_steps_and_the_last_are_run():
    def method(work):
        for epoch in track(range(200)):
            work(epoch, {0: 30, 199: 7}.get(epoch, 2))

    assert projected(method) == ([0, 1, 2, 3, 199], 30 + 198 * 2 + 7)


def test_steps_that_still_take_new_memory_are_not_multiplied():
    def method(work):
        for epoch in track(range(200)):
            work(epoch, *((8, 50) if epoch < 3 else (2,)))

    assert projected(method, 3) == ([0, 1, 2, 3, 199], 3 * 8 + 197 * 2)


@pytest.mark.parametrize("every", [1, 2, 3, 20])
@pytest.mark.parametrize("length", [4, 6, 9, 200])
def test_a_loop_that_always_grows_is_still_cut(length, every):
    def method(work):
        for epoch in track(range(length), every=every):
            work(epoch, 1 + (epoch % every == 0), grows=100)

    method(full := Work())
    steps, seconds = projected(method, 3)
    assert len(set(steps)) == len(steps) <= 8
    assert seconds == full.seconds if seconds else steps == full.steps


@pytest.mark.linux
def test_resident_memory_is_read():
    before, held = resident_pages(), mmap.mmap(-1, 2**26)
    held.write(bytes(2**26))
    assert (resident_pages() - before) * mmap.PAGESIZE == pytest.approx(len(held), rel=0.1)


def test_one_slow_step_counts_once():
    def method(work):
        for epoch in track(range(200)):
            work(epoch, 9 if epoch == 2 else 1)

    assert projected(method)[1] == 199 + 9


@pytest.mark.parametrize("seed", range(200))
def test_a_steady_schedule_is_projected_exactly(seed):
    rng = np.random.default_rng(seed)
    stages = rng.integers([-5, 0, 1], [5, 60, 25], (3, 3)).tolist()
    costs = rng.uniform(0.5, 9, (3, 4))

    def method(work):
        for (start, length, every), (plain, extra, first, last) in zip(stages, costs, strict=True):
            for at in track(range(start, start + length), every=every):
                once = first * (at == start) + last * (at == start + length - 1)
                work(at, plain + extra * (at % every == 0) + once)

    method(full := Work())
    steps, seconds = projected(method, epochs := int(rng.integers(3, 9)))
    assert seconds == pytest.approx(full.seconds) if seconds else steps == full.steps
    assert len(steps) <= 3 * (epochs + 2)


def test_short_steps_are_timed_for_longer():
    def sweeps(count):
        def method(work):
            for sweep in track(range(count)):
                work(sweep, 1 / 128)

        return len(projected(method)[0])

    assert sweeps(50_000) == 128 + 2  # a second
    assert sweeps(1_002) == 10 + 2  # a hundredth


@pytest.mark.parametrize(("seconds", "steps"), [(70, [0, 1, 2, 199]), (400, [0, 1, 199])])
def test_long_steps_are_timed_only_until_they_add_up_to_minutes(seconds, steps):
    def method(work):
        for epoch in track(range(200)):
            work(epoch, seconds, grows=50 * (seconds > 100))

    assert projected(method) == (steps, 200 * seconds)


def test_only_the_outermost_long_loop_is_cut():
    def method(work):
        for _ in track(range(2)):
            for _ in track(range(20)):
                for batch in track(range(30)):
                    work(batch)

    steps, seconds = projected(method)
    assert (len(steps), seconds) == (2 * 5 * 30, 2 * 20 * 30)


def breaks(work):
    for _ in range(1):
        for epoch in track(range(50)):
            work(epoch)
            if work.seconds > 99:
                break


def returns(work):
    for epoch in track(range(50)):
        with np.errstate():
            work(epoch)
            if work.seconds > 99:
                return


def wrapped(work):
    for epoch in (each for each in track(range(50))):
        work(epoch)


def listed(work):
    for epoch in list(track(range(50))):
        work(epoch)


def declared(work):
    for epoch in track(range(50), in_full=True):
        work(epoch)


def over_things(work):
    for tile in track(list(range(50))):
        work(tile)


def over_blocks(work):
    for start in track(range(0, 500, 10)):
        work(start // 10)


def plain(work):
    for _, epoch in enumerate(track(range(50))):
        if epoch < 0:
            continue
        for _ in range(3):
            break
        try:
            work(epoch)
        except ValueError:
            work(-1)


def in_a_thread(work):
    with ThreadPoolExecutor(1) as pool:
        pool.submit(contextvars.copy_context().run, plain, work).result()


@pytest.mark.parametrize(
    "method", [breaks, returns, wrapped, listed, declared, over_things, over_blocks, in_a_thread]
)
def test_loops_that_run_in_full(method):
    assert projected(method) == (list(range(50)), None)


def test_jumps_within_a_loop_do_not_keep_it_whole():
    assert projected(plain) == ([0, 1, 2, 3, 49], 50)
    scope, body = {"track": track}, "        if epoch >= 0: work(epoch)\n" * 100
    exec(f"def long(work):\n    for epoch in track(range(50)):\n{body}", scope)
    assert projected(scope["long"])[1] == 5_000
