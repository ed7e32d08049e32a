#!/usr/bin/env bash
# Makes .venv with elastisim-py and SimGrid in it, and does only what is still missing.
# `./install.sh dev` adds the tools for tests. Set PYTHON to choose the interpreter.
set -euo pipefail
cd "$(dirname "$0")"

find_python() {
  for candidate in ${PYTHON:-python3 python3.13 python3.12 python3.11}; do
    if "$candidate" -c 'import ensurepip, sys; sys.exit(not (3, 11) <= sys.version_info < (3, 14))' \
      2>/dev/null; then
      echo "$candidate"
      return
    fi
  done
  return 1
}

install_python() {
  local sudo=sudo line
  [ "$(id -u)" = 0 ] && sudo=
  line="$sudo apt-get update && $sudo apt-get install -y python3 python3-venv python3-dev"
  if ! command -v apt-get >/dev/null; then
    return
  elif [ -z "$sudo" ] || sudo -n true 2>/dev/null; then
    DEBIAN_FRONTEND=noninteractive bash -c "$line" >&2 </dev/null
  else
    echo "Python's venv module may be missing. To install it, run: $line" >&2
  fi
}

if ! .venv/bin/python -m pip --version >/dev/null 2>&1; then
  python=$(find_python || { install_python; find_python; }) || {
    echo "error: elastisim-py needs Python 3.11, 3.12 or 3.13 with its venv module" >&2
    exit 1
  }
  "$python" -m venv --clear .venv
fi

extras=${1:+[$1]}
build=$(.venv/bin/python elastisim_py/compiled.py) # it changes with the compiled modules
wanted="$PWD $(cksum <pyproject.toml) $build"
stamp=".venv/installed${1:+-$1}"
if [ "$(cat "$stamp" 2>/dev/null)" != "$wanted" ]; then
  echo "Installing elastisim-py into .venv" >&2
  .venv/bin/python -m pip install --quiet --editable ".$extras"
  echo "$wanted" >"$stamp"
fi
.venv/bin/python -m compileall -q elastisim_py
.venv/bin/python -m elastisim_py setup
