# Sourced by the other scripts. `install EXTRAS` makes $VENV (default: .venv) and installs the checkout in it, once.
ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
VENV=${VENV:-$ROOT/.venv}

install() {
  local stamp="$VENV/installed-$1"
  cmp -s "$ROOT/setup.cfg" "$stamp" && return
  echo "Installing into $VENV. This takes a few minutes, once." >&2
  "${PYTHON:-python3}" -m venv "$VENV"
  # The release that the tests and the published figures use.
  "$VENV/bin/pip" install --quiet torch==2.13.0 >&2
  "$VENV/bin/pip" install --quiet --editable "$ROOT${1:+[$1]}" >&2
  cp "$ROOT/setup.cfg" "$stamp"
}
