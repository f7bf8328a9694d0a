#!/usr/bin/env bash
# Lends the nodes of a Slurm job to a Harrier cluster, as one worker each. See docs/deploying.md.
# usage: sbatch [--nodes N] [--cpus-per-task N] [--time T] workers.sbatch SCHEDULER:PORT TLS_DIR [WORKER_FLAG...]
#SBATCH --job-name=harrier-workers
#SBATCH --ntasks-per-node=1
#SBATCH --time=1:00:00
# Slurm signals every process of a job. SIGURG does not harm the tasks, and below it makes the workers drain.
#SBATCH --signal=URG@60
set -euo pipefail

if [ $# -lt 2 ]; then
	echo "workers.sbatch: give a scheduler's address and the folder from \`harrier init\`, such as 10.0.0.5:7420 tls" >&2
	exit 2
fi

# Each node fills in the variables for itself. Slurm gives a step only one CPU unless it is told again.
# A worker advertises its address on the way to the scheduler, so no name has to resolve.
# shellcheck disable=SC2016
srun --cpus-per-task "${SLURM_CPUS_PER_TASK:-1}" --kill-on-bad-exit=0 --wait=0 bash -c '
	memory=${SLURM_MEM_PER_NODE:-$((${SLURM_MEM_PER_CPU:-0} * SLURM_CPUS_PER_TASK))}
	((memory == 0)) || set -- --resource "memory=${memory}MiB" "$@"
	harrier worker --name "$SLURMD_NODENAME-$SLURM_JOB_ID" --label "slurm_job=$SLURM_JOB_ID" \
		--listen 0.0.0.0:0 --slots "$SLURM_CPUS_PER_TASK" "$@" &
	drain() {
		trap "" URG # a second SIGTERM would stop the tasks
		kill $!
		wait $!
		exit $?
	}
	trap drain URG
	wait $!
' worker --join "$1" --tls-dir "$2" "${@:3}"
