import signal

import pytest
from support.inputs import platform_xml

from elastisim_py import simulate

# A shell's background job ignores Ctrl-C, and so would the commands that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def run(tmp_path):
    """Simulates a list of jobs; further keywords are settings."""

    def run(jobs, platform=None, scheduler="fcfs", out=None, **settings):
        settings.setdefault("schedule_on_reconfiguration", False)
        path = tmp_path / "platform.xml"
        path.write_text(platform or platform_xml())
        return simulate(jobs=jobs, platform=path, scheduler=scheduler, settings=settings, out=out)

    return run


@pytest.fixture(params=[True, False], ids=["shortcuts", "no-shortcuts"])
def run_both(request, run):
    """`run`, once with shortcuts and once without."""
    return lambda *given, **more: run(*given, shortcuts=request.param, **more)


@pytest.fixture
def ends(run_both):
    """The end time of each job."""
    return lambda *given, **more: list(run_both(*given, **more).job_statistics["End Time"])
