#!/usr/bin/env bash
# Installs what is missing, then simulates a malleable workload under an external scheduler.
set -euo pipefail
cd "$(dirname "$0")"
./install.sh
exec .venv/bin/python -m elastisim_py run examples/malleable/configuration.yaml "$@"
