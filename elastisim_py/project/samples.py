"""Writes a project that runs, from the examples and the samples that they name."""

from __future__ import annotations

import re
from pathlib import Path

from elastisim_py.model.errors import InputError, did_you_mean

DEFAULT_EXAMPLE = "malleable"
# Of several in one folder, the last counts.
_COMMANDS = {
    "configuration.yaml": "elastisim run configuration.yaml",
    "sweep.yaml": "elastisim sweep sweep.yaml --out results",
    "study.py": "python study.py --out results",
}
_SAMPLE = re.compile(r"\.\./\.\./((?:platforms|workloads|schedulers)/([\w.-]+))")


def samples_folder() -> Path:
    """The wheel holds a copy of the four folders; a checkout has them at its top."""
    package = Path(__file__).parent.parent
    return package / "samples" if (package / "samples").is_dir() else package.parent


def _entries() -> dict[str, Path]:
    """The file that each example starts from."""
    folder = samples_folder() / "examples"
    found = {path.parent.name: path for name in _COMMANDS for path in folder.glob(f"*/{name}")}
    return dict(sorted(found.items()))


def describe_examples() -> dict[str, str]:
    """Each example's name, and the comment or docstring that it opens with."""
    openings = {
        name: path.read_text("utf-8").partition("\n\n")[0] for name, path in _entries().items()
    }
    return {name: " ".join(re.sub('#|"""', "", text).split()) for name, text in openings.items()}


def command_of(example: str) -> str:
    return _COMMANDS[_entries()[example].name]


def write_example(name: str, folder: Path) -> list[Path]:
    """Copies an example and all that it names into one flat folder. It overwrites nothing."""
    if name not in (names := describe_examples()):
        hint = did_you_mean(name, names) or f"; there are {', '.join(names)}"
        raise InputError(f"there is no example '{name}'{hint}")
    root = samples_folder()
    files = (path for path in (root / "examples" / name).iterdir() if path.is_file())
    sources = [path for path in files if path.name != "README.md"]  # the folder may have its own
    texts: dict[Path, str] = {}
    for source in sources:
        text = source.read_text(encoding="utf-8")
        texts[folder / source.name] = _SAMPLE.sub(r"\2", text)
        named = [root / match[1] for match in _SAMPLE.finditer(text)]
        named += [
            source.parent / model for model in re.findall(r"application_model: ([\w.-]+)", text)
        ]
        sources += [path for path in dict.fromkeys(named) if path.is_file() and path not in sources]
    if existing := [str(path) for path in texts if path.exists()]:
        raise InputError(
            *(f"{path}: it exists already, and was left as it is" for path in existing)
        )
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for path, text in texts.items():
            path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise InputError(f"{error.filename}: cannot be written: {error.strerror}") from None
    return sorted(texts)
