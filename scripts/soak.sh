#!/usr/bin/env bash
# Loads a cluster on loopback while stopping and killing its daemons, and exits with 1 if a promise breaks.
# usage: scripts/soak.sh [DURATION] [FLAG...]    (DURATION: 10m; -h lists the flags)
set -euo pipefail
cd "$(dirname "$0")/.."

length=10m
if [[ ${1:--} != -* ]]; then
	length=$1
	shift
fi
programs=$(mktemp -d)
trap 'rm -rf "$programs"' EXIT
go build -o "$programs" ./cmd/scheduler ./cmd/worker ./bench/soak
"$programs/soak" -programs "$programs" -length "$length" "$@"
