from types import SimpleNamespace

from ingest.tasks import restarts


def test_the_pause_doubles_up_to_a_limit_and_a_stable_run_resets_it(monkeypatch):
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    monkeypatch.setattr(restarts, "time", clock)
    child = SimpleNamespace(stop=lambda: None)
    supervised = restarts.Supervised("A child", lambda: child)

    def pause_after(seconds, status=1):
        clock.now += seconds
        child.status, ended = lambda: status, clock.now
        assert supervised.reap()
        while supervised.revive() or not supervised.child:
            clock.now += 0.5
        return clock.now - ended

    assert [pause_after(1) for _ in range(8)] == [0.5, 1, 2, 4, 8, 16, 30, 30]
    assert (pause_after(60), supervised.failures) == (0.5, 1)
    assert (pause_after(1, status=-9), supervised.failures) == (0, 1)
