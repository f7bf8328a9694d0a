#!/usr/bin/env bash
# Checks what docs/on-demand.md promises under Slurm, with a controller and two nodes on test hosts.
# It needs Debian's munge, slurmctld, slurmd and slurm-client.

# shellcheck source=scripts/lib/alloc.sh
. "$(dirname "$0")/lib/alloc.sh"
need munged slurmctld slurmd sbatch
unset "${!SLURM_@}" "${!SBATCH_@}"
export SLURM_CONF=$scratch/slurm/slurm.conf

# The nodes claim more CPUs and memory than this machine may have.
start_slurm() {
	local dir=$scratch/slurm host
	mkdir "$dir"
	(umask 077 && head -c 128 /dev/urandom >"$dir/key")
	cat >"$SLURM_CONF" <<-CONF
		ClusterName=test
		SlurmctldHost=desk(${address[desk]})
		SlurmctldPort=22317
		SlurmdPort=22318
		AuthInfo=socket=$dir/munge
		StateSaveLocation=$dir/state
		SlurmdSpoolDir=$dir/spool-%n
		SlurmdParameters=config_overrides
		SchedulerParameters=batch_sched_delay=0,sched_min_interval=0
		ProctrackType=proctrack/linuxproc
		SelectType=select/cons_tres
		SelectTypeParameters=CR_CPU_Memory
		DefMemPerCPU=512
		MailProg=/bin/true
		NodeName=b,c NodeAddr=${address[b]},${address[c]} CPUs=2 RealMemory=4096
		PartitionName=all Nodes=ALL Default=YES
	CONF
	# Nothing above uses cgroups. Slurm loads a plugin all the same, and only this one loads on any kernel.
	printf 'CgroupPlugin=cgroup/v1\nCgroupAutomount=no\n' >"$dir/cgroup.conf"
	serve desk munged munged --foreground --force --key-file "$dir/key" --socket "$dir/munge" --pid-file "$dir/pid" --seed-file "$dir/seed"
	eventually test -S "$dir/munge"
	serve desk slurmctld slurmctld -D
	eventually grep -q 'Running as primary' "$scratch/slurmctld.log"
	for host in b c; do serve "$host" "slurmd-$host" slurmd -D; done
	eventually is 2 on desk sinfo --noheader --states idle --format %D
}

queue() { on desk squeue --noheader --sort i --format %T "$@" | xargs; }
minutes_left() { workers '.time_left_ms / 60000 | round'; }
allocate() { start_allocator slurm --slots 2 --max-workers 3 --idle-timeout 1s --time-limit 10m "$@"; }

make_cluster b c
given "Slurm has two idle nodes" start_slurm
given "the scheduler is ready" eventually harrier workers
check "with no allocator, a job is refused" refused "no workers" submit -- true ::: 1
check "a job that Slurm would not take is refused at once" refused "[Ii]nvalid partition" alloc slurm -- --partition none

given "an allocator starts" allocate --label "note=it's \$HOME"
check "a task that its workers could not run is refused" refused "starts workers with less than" submit --resource gpu=1 -- true ::: 1
long=$(harrier submit --estimate 1h -- true ::: 1)
check "a task that outlasts them waits, and explain says why" explains "$long" "time limits leave less"
check "nothing is started for it" is "" queue
id=$(held 8)
given "a job with default flags gets workers with what Slurm gave them" eventually is "2,1024 2,1024" workers '"\(.slots),\(.resources.memory / 1048576)"'
check "their label is as it was given" is "it's \$HOME it's \$HOME" workers .labels.note
check "their time limit is the job's" is "10 10" minutes_left
check "one more is queued, up to the limit" eventually is "RUNNING RUNNING PENDING" queue
check "the token is in no command line, variable or log" token_is_hidden b c
check "the allocator is killed" kill_allocator
given "and started again" allocate
check "it finds the three jobs" eventually is 3 grep -c "asked for earlier" "$scratch/alloc.log"
check "it stops well" stop_allocator
check "it has cancelled the queued job, and asked for no other" is "RUNNING RUNNING CANCELLED" queue --states all
touch go
check "the job runs to its end" is "succeeded 1" attempts "$id"
check "the workers leave" eventually is "" workers
check "Slurm's jobs end well" eventually is "COMPLETED COMPLETED CANCELLED" queue --states all

given "an allocator starts whose setup fails" allocate --setup 'echo no such module >&2; false'
id=$(harrier submit -- true ::: 1)
serve desk srun srun --nodes 1 --cpus-per-task 2 --time 30 "$scratch/bin/harrier" worker --tls-dir tls --join "$cluster" --listen 0.0.0.0:0 --no-commands
check "a worker under srun has the job's limit with no flag" eventually is 30 minutes_left
check "the allocator says why its worker failed, and pauses" eventually logged 'failed to start.*no such module.*"pause": "5s"'
check "explain says so too" eventually explains "$id" "no such module"
check "it stops well" stop_allocator
on desk scancel --me
check "no worker is left on the nodes" eventually no_worker_on b c
finished=yes
