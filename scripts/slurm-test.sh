#!/usr/bin/env bash
# Follows the Slurm section of docs/deploying.md on a Slurm cluster of two test machines, and waits for the job's
# time to run out. It needs Debian's munge, slurmctld, slurmd and slurm-client, and is too slow for .ci/run.

# shellcheck source=scripts/lib/guide.sh
. "$(dirname "$0")/lib/guide.sh"
need jq munged slurmctld slurmd sbatch

service() { at "$1" systemd-run --quiet --working-directory /root "${@:2}"; }

# The nodes claim more CPUs and memory than this machine may have.
install_slurm() {
	local disk=$scratch/$1 host
	mkdir -p "$disk"/{etc/{munge,slurm},var/{lib,log}/munge,var/spool/slurm}
	install -m 600 "$scratch/munge.key" "$disk/etc/munge"
	for host in desk a b c d; do echo "${address[$host]} $host"; done >"$disk/etc/hosts"
	case $1 in b | c) sed -i "s/.* $1\$/127.0.1.1 $1/" "$disk/etc/hosts" ;; esac # as Debian's installer has it
	cat >"$disk/etc/slurm/slurm.conf" <<-CONF
		ClusterName=test
		SlurmctldHost=desk
		StateSaveLocation=/var/spool/slurm
		SlurmdSpoolDir=/var/spool/slurm
		SlurmdParameters=config_overrides
		ProctrackType=proctrack/linuxproc
		SelectType=select/cons_tres
		SelectTypeParameters=CR_CPU_Memory
		DefMemPerCPU=512
		NodeName=b,c CPUs=32 RealMemory=32768
		PartitionName=all Nodes=ALL Default=YES
	CONF
	# Nothing above uses cgroups. Slurm loads a plugin all the same, and only this one loads on any kernel.
	printf 'CgroupPlugin=cgroup/v1\nCgroupAutomount=no\n' >"$disk/etc/slurm/cgroup.conf"
	at "$1" sh -c 'mkdir /run/munge && munged'
}

workers() { harrier workers --json | jq -r '[.workers[] | "\(.name) \(.slots) \(.resources.memory)"] | sort | join(", ")'; }
workers_of() { harrier workers --addr "${address[$1]}:7420" --json | jq '.workers | length'; }
draining() { harrier workers --json | jq -e 'any(.workers[]; .draining)'; }
slurm_state() { at desk squeue --noheader --states all --format %T; }
idle_nodes() { at desk sinfo --noheader --states idle --format %D; }
result() { harrier wait "$1" >/dev/null && harrier status --json --tasks "$1" | jq -r '.tasks[] | "\(.state) in attempt \(.attempt)"'; }

go build -C "$root" -o "$scratch/harrier" ./cmd/harrier
deadline=$((SECONDS + 180))
given "five machines boot" make_machines desk a b c d
"$scratch/harrier" init --dir "$scratch/tls" >/dev/null
head -c 128 /dev/urandom >"$scratch/munge.key"
for host in desk a b c d; do
	cp "$scratch/harrier" "$scratch/$host/local/bin"
	cp -a "$scratch/tls" "$root/deploy" "$scratch/$host/root"
	install_slurm "$host"
done
echo "export HARRIER_ADDR=${address[a]}:7420" >"$scratch/desk/root/shell"
service a harrier scheduler --tls-dir tls --listen "${address[a]}:7420" --central
service desk slurmctld -D
service b slurmd -D
service c slurmd -D
given "Slurm has two idle nodes" eventually is 2 idle_nodes

given "the guide: Slurm" follow Slurm
given "each node is a worker with what Slurm gave it" eventually is "b-1 16 $((8 << 30)), c-1 16 $((8 << 30))" workers
service d harrier scheduler --tls-dir tls --listen "${address[d]}:7420" --join "${address[a]}:7420"
check "a scheduler that starts later finds them" eventually is 2 workers_of d
check "a job can require Slurm's job" is "$(seq 4)" harrier run -k --require slurm_job=1 --range 1-4 -- echo

echo '{"tasks": [{"command": ["sh", "-c", "touch started; until [ -e go ]; do sleep 0.1; done"]}]}' >"$scratch/desk/root/held.json"
id=$(harrier submit held.json)
given "a task is running" eventually compgen -G "$scratch/?/root/started"
at desk scontrol update job=1 TimeLimit=2
given "its worker drains before the time is up" eventually draining
touch "$scratch"/{b,c}/root/go
check "the task finishes there" is "succeeded in attempt 1" result "$id"
check "the workers leave" eventually is "" workers
check "Slurm's job ends well" eventually is COMPLETED slurm_state

rm "$scratch"/{b,c}/root/go
rm -f "$scratch"/{b,c}/root/started
given "Slurm lends its nodes again" at desk bash typed
given "they are workers" eventually is 2 workers_of a
id=$(harrier submit held.json)
given "a task is running" eventually compgen -G "$scratch/?/root/started"
at desk scancel 2
given "a plain scancel ends the workers" eventually is "" workers
touch "$scratch/d/root/go"
service d harrier worker --tls-dir tls --listen "${address[d]}:7422" --join "${address[a]}:7420"
check "the task, which got SIGTERM too, runs elsewhere" is "succeeded in attempt 2" result "$id"
check "every block that the guide leaves to this test was run" followed_all
finished=yes
