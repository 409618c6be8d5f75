from pipelines.imaging import stages


def test_threads_share_the_time_in_which_both_work(monkeypatch):
    now, thread = 0, 1
    monkeypatch.setattr(stages, "perf_counter", lambda: now)
    monkeypatch.setattr(stages, "get_ident", lambda: thread)
    clock = stages.Clock()
    for now, thread, name in [(0, 1, "reading"), (1, 2, "networks"), (3, 1, stages.WAITING), (7, 2, "SR")]:  # noqa: B007
        clock.switch(name)
    assert clock.seconds == {"reading": 2, "networks": 5}
