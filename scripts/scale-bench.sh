#!/usr/bin/env bash
# Measures 2,000 real workers and three schedulers on loopback, and exits with 1 if they miss a target of docs/scale.md.
# usage: scripts/scale-bench.sh [FLAG...]    (-h lists the flags; Linux only)
set -euo pipefail
cd "$(dirname "$0")/.."

programs=$(mktemp -d)
trap 'rm -rf "$programs"' EXIT
go build -o "$programs" ./cmd/harrier ./bench/scale
"$programs/scale" -program "$programs/harrier" "$@"
