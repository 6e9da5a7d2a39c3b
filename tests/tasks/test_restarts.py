from types import SimpleNamespace

from ingest.tasks import restarts


def test_the_pause_doubles_up_to_a_limit_and_a_stable_run_resets_it(monkeypatch):
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    monkeypatch.setattr(restarts, "time", clock)
    counted = restarts.Restarts()

    def pause_after(seconds):
        counted.note_start()
        clock.now += seconds
        counted.note_failure()
        return counted.pause

    assert [pause_after(1) for _ in range(8)] == [0.5, 1, 2, 4, 8, 16, 30, 30]
    assert (pause_after(60), counted.failures) == (0.5, 1)
