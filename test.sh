#!/usr/bin/env bash
# Installs what is missing, then runs the tests. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")"
./install.sh dev
exec .venv/bin/python -m pytest --numprocesses auto --maxprocesses 8 --dist worksteal "$@"
