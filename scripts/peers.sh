#!/usr/bin/env bash
# Measures Harrier beside its peers, and rewrites the tables of docs/performance.md and scale.md.
# It needs an idle Linux machine with redis-server and GNU parallel. Flags go to bench/peers, such as
# -workloads round-trip,no-ops or -trace /data/NYH_trace90, whose path must be absolute.
set -euo pipefail
cd "$(dirname "$0")/../bench/peers"
exec go run . -write ../../docs/performance.md,../../docs/scale.md "$@"
