#!/bin/sh
# Usage: deploy/install.sh WHEEL FOLDER
# Makes a virtual environment with the wheel, the locked versions of its dependencies, and Helm.
set -eu
[ $# -eq 2 ] || { echo "Usage: $0 WHEEL FOLDER" >&2; exit 2; }

"${PYTHON:-python3}" -m venv "$2"
"$2/bin/python" -m pip install --quiet --disable-pip-version-check \
    --constraint "$(dirname "$0")/../requirements.lock" "$1"
helm=$("$2/bin/python" -I -c 'from console.provisioning.programs import HELM, provide; print(provide(HELM))')
[ "$helm" -ef "$2/bin/helm" ] || cp "$helm" "$2/bin/helm"
