import pytest

from tests.benchmarks.faults import fault_run


@pytest.mark.timeout(600)
async def test_nothing_is_lost_repeated_or_left_hanging_under_faults(tmp_path):
    done, problems = await fault_run(
        mentions=70, kills=4, speed=20, outage=8, full_disk=4, keep=tmp_path / "run"
    )
    assert {name: found for name, found in problems.items() if found} == {}
    assert all(
        done.get(f"Tools that worked: {kind}") for kind in ("command", "file", "schedule", "send", "whoami")
    ), done
    assert done["Sign-ins"] and done["Tokens refreshed"] and done["Drafts merged"]
    assert done["Mentions: question"] and done["Scheduled runs"] and done["Alerts"]
    assert done["Mentions: deleted"] and done["Messages edited or deleted"]
    assert done["Model requests refused in the outage"]
