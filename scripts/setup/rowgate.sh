#!/bin/sh
# Runs the built command line with these arguments. Someone who names a Redis of their own gets none installed.
set -e
case "$*" in
  *--redis-url*) ;;
  *) [ -n "$REDIS_URL" ] || node scripts/setup/programs.mjs redis ;;
esac
exec node dist/src/cli/main.js "$@"
