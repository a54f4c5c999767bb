#!/bin/sh
# Runs a command of `ram` in the container.
set -eu
umask 077

# The dashboard is not on loopback here, and Ram then wants a token in its settings. Make one at the first start.
if [ "${1:-}" = serve ] && ! grep -qs RAM_MANAGEMENT_TOKEN= "$RAM_HOME/.env"; then
  printf '\nRAM_MANAGEMENT_TOKEN=%s\n' "$(python3 -c 'import secrets; print(secrets.token_hex(32))')" >>"$RAM_HOME/.env"
fi
exec ram "$@"
