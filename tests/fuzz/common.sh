# Shared by the scripts here. They run from the project's root.
set -eu
cd "$(dirname "$0")/../.."
python=${PYTHON:-.venv/bin/python}
core=ingest/formats/core
harness="-std=c11 -DJSON_MAX_WIDTH=12 -I$core tests/fuzz/harness.c $(ls $core/*.c | grep -v module.c)"
sanitizers="-O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
"$python" -m tests.fuzz.seeds "$work/seeds"
