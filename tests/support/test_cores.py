import pytest

from embedscore.support.cores import allowed_cores


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({}, 8),
        ({"sys/fs/cgroup/cpu.max": "max 100000"}, 8),
        ({"sys/fs/cgroup/cpu.max": "250000 100000"}, 3),
        ({"sys/fs/cgroup/cpu.max": "10000 100000"}, 1),
        ({"proc/self/cgroup": "0::/a/b\n", "sys/fs/cgroup/a/cpu.max": "200000 100000"}, 2),
        ({f"sys/fs/cgroup/cpu/cpu.cfs_{k}_us": v for k, v in [("quota", "4"), ("period", "1")]}, 4),
        (
            {f"sys/fs/cgroup/cpu/cpu.cfs_{k}_us": v for k, v in [("quota", "-1"), ("period", "1")]},
            8,
        ),
        (
            {f"sys/devices/system/cpu/cpu{n}/topology/thread_siblings_list": "0-1" for n in (0, 1)},
            7,
        ),
    ],
)
def test_allowed_cores(files, cores, tmp_path, monkeypatch):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: set(range(8)), raising=False)
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    assert allowed_cores(tmp_path) == cores
