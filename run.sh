#!/usr/bin/env bash
# ./run.sh               set up what is missing, then serve: on Slack if there are tokens, else the playground
# ./run.sh test [ARGS]   set up what is missing, then run the tests; ARGS go to pytest
# sudo ./run.sh install  install or upgrade the systemd service
# ./run.sh COMMAND       any command of `ram`, such as init or doctor
set -euo pipefail

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd -P)
# shellcheck source=scripts/setup.sh
source "$ROOT/scripts/setup.sh"

case ${1:-start} in
  test)
    set_up_for_tests
    cd "$ROOT"
    PATH=$ROOT/.venv/bin:$PATH exec pytest --numprocesses auto --dist worksteal "${@:2}"
    ;;
  install)
    exec "$ROOT/scripts/install.sh" "${@:2}"
    ;;
  -h | --help | help)
    sed -n 's/^# \(.*run\.sh\)/\1/p' "$ROOT/run.sh"
    ;;
  *)
    set_up_for_serving
    [[ $# -gt 0 ]] || cd "$ROOT" # where .env is
    exec "$ROOT/.venv/bin/ram" "${@:-start}"
    ;;
esac
