"""`elastisim setup`, short of the build itself, which the test command has just used."""

import subprocess
import zipfile

import pytest
from support.processes import elastisim

from elastisim_py import SetupError
from elastisim_py.project import simgrid_setup, system_packages


def test_a_second_setup_does_nothing():
    result = elastisim("setup")
    assert (result.returncode, result.stderr) == (0, "SimGrid 4.1 is already installed.\n")


def test_a_cached_wheel_is_installed_without_a_build(tmp_path, monkeypatch):
    target = tmp_path / "site-packages"
    target.mkdir()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(simgrid_setup.sysconfig, "get_path", lambda _: str(target))
    monkeypatch.setattr(simgrid_setup, "_import_problem", iter(["missing", None]).__next__)
    (library := tmp_path / "simgrid.so").write_bytes(b"built")
    simgrid_setup.cached_wheel().parent.mkdir()
    simgrid_setup._write_wheel(simgrid_setup.cached_wheel(), [library])

    simgrid_setup.install_simgrid(print, print)
    assert (target / "simgrid.so").read_bytes() == b"built"
    with zipfile.ZipFile(simgrid_setup.cached_wheel()) as wheel:
        record = wheel.read("simgrid-4.1.dist-info/RECORD").decode()
        assert [line.partition(",")[0] for line in record.splitlines()] == wheel.namelist()


def test_without_rights_it_prints_the_line_to_run(monkeypatch):
    def refuse(command, **_):
        commands.append(command)
        return subprocess.CompletedProcess(command, 1)

    commands = []
    monkeypatch.delenv("CXX", raising=False)
    monkeypatch.setattr(system_packages.os, "geteuid", lambda: 1000)
    monkeypatch.setattr(system_packages.shutil, "which", lambda name: name == "apt-get" and name)
    monkeypatch.setattr(system_packages.subprocess, "run", refuse)
    with pytest.raises(SetupError, match=r"sudo apt-get install -y g\+\+ libboost-dev"):
        system_packages.install_requirements(print)
    assert commands == [["sudo", "-n", "true"]]
