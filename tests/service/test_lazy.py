from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

from stoker.model.lazy import lazy


class Meeting:
    def __init__(self, barrier):
        self.barrier = barrier

    @lazy
    def place(self):
        return self.barrier.wait(timeout=60)


def test_instances_work_their_values_out_at_the_same_time_and_each_only_once():
    barrier = Barrier(2)
    meetings = [Meeting(barrier), Meeting(barrier)]

    with ThreadPoolExecutor(2) as threads:
        places = list(threads.map(lambda it: it.place, meetings))

    assert sorted(places) == [0, 1]
    assert [it.place for it in meetings] == places
