#!/usr/bin/env bash
# Runs the simulator's fault seeds from 1 to N under each of the four policies.
set -euo pipefail

seeds=${1:-10000}
if [ $# -gt 1 ] || ! [[ $seeds =~ ^[1-9][0-9]*$ ]]; then
	echo "usage: scripts/fault-seeds.sh [N]    (N: a number from 1; 10000 by default)" >&2
	exit 2
fi
cd "$(dirname "$0")/.."
go test ./bench/internal/sim -count 1 -timeout 0 -run '^TestFaultSeeds$' -seeds "$seeds"
echo "$seeds seeds passed under each policy, in $SECONDS s"
