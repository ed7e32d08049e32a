"""Compiles the modules that `elastisim_py/compiled.py` lists. Without a compiler it does nothing.

pip runs this at each installation. `python hatch_build.py` does the same in a checkout.
"""

import os
import runpy
import shutil
import subprocess
import sys
import tempfile
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

ROOT = Path(__file__).resolve().parent
PACKAGE = ROOT / "elastisim_py"
COMPILED = runpy.run_path(str(PACKAGE / "compiled.py"))
SETUP = """
from mypyc.build import mypycify
from setuptools import setup

options = ["--config-file=", "--follow-imports=silent", "--ignore-missing-imports"]
modules = mypycify([*options, *{files!r}], group_name="elastisim_py.core.all", debug_level="0",
                   opt_level="2")
for module in modules:
    module.extra_compile_args.append("-ffp-contract=off")  # round exactly as Python does
setup(name="compiled", packages=[], ext_modules=modules)
"""


def compiled_folder():
    """The build for today's sources, from the cache or made now. None if that fails."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "elastisim-py"
    folder = cache / COMPILED["build_name"]()
    if folder.is_dir():
        return folder
    with tempfile.TemporaryDirectory() as scratch:
        source, made = Path(scratch, "source"), Path(scratch, "made")
        ignored = shutil.ignore_patterns(COMPILED["FOLDER_NAME"], "__pycache__")
        shutil.copytree(PACKAGE, source / PACKAGE.name, ignore=ignored)
        (source / PACKAGE.name / "__init__.py").write_text("")  # or mypy would read all the rest
        files = [f"{PACKAGE.name}/{name}" for name in COMPILED["sources"]()]
        (source / "setup.py").write_text(SETUP.format(files=files))
        command = [sys.executable, "setup.py", "-q", "build_ext", "-j2", "--build-lib", made]
        if subprocess.run(command, cwd=source).returncode:
            return None
        cache.mkdir(parents=True, exist_ok=True)
        flat = Path(tempfile.mkdtemp(dir=cache))
        flat.chmod(0o755)
        for file in made.rglob(f"*{EXTENSION_SUFFIXES[0]}"):
            shutil.copy(file, flat / ".".join(file.relative_to(made).parts))
        flat.rename(folder)
    return folder


def compile_or_explain():
    try:
        folder = compiled_folder()
    except OSError as error:
        folder = None
        print(error, file=sys.stderr)
    if folder is None:
        print("elastisim-py is not compiled. It works all the same, but slower.", file=sys.stderr)
    return folder


def put_into_checkout(folder):
    builds = PACKAGE / COMPILED["FOLDER_NAME"]
    if not (builds / folder.name).is_dir():
        shutil.rmtree(builds, ignore_errors=True)
        shutil.copytree(folder, builds / folder.name)


def get_build_hook():
    from hatchling.builders.hooks.plugin.interface import BuildHookInterface

    class Compile(BuildHookInterface):
        def initialize(self, version, build_data):
            folder = compile_or_explain()
            if folder and version == "editable":
                put_into_checkout(folder)
            elif folder:
                inside = f"{PACKAGE.name}/{COMPILED['FOLDER_NAME']}/{folder.name}"
                build_data["force_include"][str(folder)] = inside
                build_data.update(pure_python=False, infer_tag=True)

    return Compile


if __name__ == "__main__":
    if (made := compile_or_explain()) is None:
        sys.exit(1)
    put_into_checkout(made)
