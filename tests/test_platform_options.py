"""A SimGrid option in a platform takes effect, gets a note, or is refused at its line."""

import pytest
from support.inputs import model, platform_xml, rigid, traffic

from elastisim_py import InputError

# Two links of 50 ms allow 4 MiB / (2 x 0.1 s) on each pair, so this takes 0.1 + 2 s.
JOB = rigid(2, model(traffic(2 * 4194304 * 10, "ring_clockwise")))


def with_options(options):
    props = "".join(f'<prop id="{key}" value="{value}"/>' for key, value in options.items())
    return platform_xml(lat="50ms").replace("<zone", f"<config>{props}</config><zone", 1)


def test_options_of_other_models_are_ignored_with_a_note(run, caplog):
    options = {"network/model": "SMPI", "cpu/model": "Cas01", "host/solver": "bmf"}
    options |= {"network/latency-factor": "13", "smpi/bw-factor": "0.5", "network/sender_gap": "0"}
    results = run([JOB], with_options(options | {"host/model": "ptask_L07"}))
    assert results.job_statistics["End Time"][0] == pytest.approx(2.1)
    notes = [note for note in caplog.messages if "platform.xml:4:" in note]
    assert [note.split("'")[3] for note in notes] == list(options)


def test_old_spellings_are_read_as_the_new(run_both, caplog):
    options = {"network/TCP_gamma": "8388608", "contexts/stack_size": "16"}
    results = run_both([JOB], with_options(options))
    assert results.job_statistics["End Time"][0] == pytest.approx(1.1)
    assert "new name, 'network/TCP-gamma'" in caplog.messages[0]


def test_simgrid_takes_each_option_that_is_passed_to_it(run):
    options = {"network/loopback-bw": "1e9", "network/loopback_lat": "0", "surf/precision": "1e-9"}
    options |= {"maxmin/precision": "1e-5", "maxmin/concurrency_limit": "-1", "plugin": "link_load"}
    results = run([JOB], with_options(options))
    assert results.job_statistics["End Time"][0] == pytest.approx(2.1)


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        ("network/TCP-gama", "1", "no such option; did you mean 'network/TCP-gamma'"),
        ("network/TCP-gamma", "4MiB", "expected a number"),
        ("plugin", "energy", "no plugin 'energy'"),
        ("network/loopback-bw", "0", "expected a number of at least 1"),
        ("maxmin/concurrency-limit", "0", "expected a count above 0"),
    ],
)
def test_a_wrong_option_is_refused_at_its_line(run, key, value, cause):
    with pytest.raises(InputError, match=f"platform.xml:4: <prop id='{key}'>: .*{cause}"):
        run([JOB], with_options({key: value}))
