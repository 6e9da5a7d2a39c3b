import multiprocessing
import time

from ingest.tasks.large_units import Turns


def test_a_turn_waits_for_a_free_one_and_a_killed_process_gives_its_own_back():
    turns, context = Turns(2), multiprocessing.get_context("fork")
    entered = context.Semaphore(0)

    def convert():
        with turns.taken():
            entered.release()
            time.sleep(60)

    processes = [context.Process(target=convert) for _ in range(3)]
    try:
        for process in processes[:2]:
            process.start()
            assert entered.acquire(timeout=30)
        processes[2].start()
        assert not entered.acquire(timeout=0.2)
        processes[0].kill()
        assert entered.acquire(timeout=30)
    finally:
        for process in filter(lambda each: each.pid, processes):
            process.kill()
            process.join()
