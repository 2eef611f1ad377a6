"""A job's process imports it by name, so these jobs are strings for `eval` and `exec`."""

import pytest

from msyolo.benchmark.isolation import JobError, in_turns, isolated

IMPORTS = "import os, signal; from msyolo.benchmark.isolation import hand_over, peak_memory_mb\n"


def test_peak_memory_is_each_jobs_own():
    def peak(megabytes):
        with in_turns(exec, IMPORTS + f"b'x' * int({megabytes}e6); hand_over(peak_memory_mb())") as turn:
            return turn()

    assert 250 < peak(300) < 400
    assert peak(0) < 50


def test_a_job_runs_only_in_its_turns(tmp_path):
    code = IMPORTS + f"for n in range(9): open({str(tmp_path)!r} + f'/{{n}}', 'w').close(); hand_over(n)"
    with in_turns(exec, code) as turn:
        assert [turn(), turn()] == [0, 1]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["0", "1"]


@pytest.mark.parametrize(
    ("code", "summary"),
    [
        ("os.kill(os.getpid(), signal.SIGKILL)", "was killed, as happens when memory runs out"),
        ("raise SystemExit(3)", "exited with status 3"),
        ("open('/no/such/file')", "raised FileNotFoundError"),
    ],
)
def test_a_failed_job_is_an_error_and_the_next_one_runs(code, summary):
    with pytest.raises(JobError) as caught:
        isolated(exec, IMPORTS + code)
    assert caught.value.summary == summary
    assert isolated(eval, "6 * 7") == 42
