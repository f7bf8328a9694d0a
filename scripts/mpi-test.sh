#!/usr/bin/env bash
# Runs an Open MPI program as a gang over three machines, with the command in docs/leases.md.

# shellcheck source=scripts/lib/files.sh
. "$(dirname "$0")/lib/files.sh"
need mpirun mpicc

# Each rank adds its number to a sum, and rank 0 counts the hosts. With a file /tmp/linger there, they then wait for ever.
mpicc -o "$scratch/sum" -x c - <<'C'
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv) {
	int rank, size, sum, local, first, hosts;
	MPI_Comm host;
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
	MPI_Comm_rank(host, &local);
	first = local == 0;
	MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
	MPI_Allreduce(&first, &hosts, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
	if (rank == 0) printf("%d ranks on %d hosts sum to %d\n", size, hosts, sum);
	if (access("/tmp/linger", F_OK) == 0) pause();
	return MPI_Finalize();
}
C

# The test machines have only root, which mpirun must be told to accept.
start_worker() {
	# shellcheck disable=SC2016 # expanded on the host
	at "$1" env OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 sh -c 'harrier worker "$@" --tls-dir /root/tls &' sh \
		--name "$1" --slots "$slots" --listen "${address[$1]}:7422" --join "${address[a]}:7420" </dev/null >>"$scratch/worker-$1.log" 2>&1 3>&-
}

at_desk() { in_folder . "export HARRIER_ADDR=\$cluster; $1"; }
ranks() { for host in "${workers[@]}"; do at "$host" pgrep -x sum; done | wc -l; }
slots_in_use() { at_desk 'harrier workers --json' | jq '[.workers[].running] | add'; }
submit=$(sed -n '/run by: scripts\/mpi-test.sh/,/^```$/p' "$root/docs/leases.md" | sed '1,2d; $d')

make_cluster
for host in "${workers[@]}"; do
	cp "$scratch/sum" "$scratch/$host/local/bin"
	cp -a /etc/openmpi "$scratch/$host/etc"
done

check "the gang runs over three hosts" is "6 ranks on 3 hosts sum to 15" at_desk "id=\$($submit); harrier logs \$id --task 0"

for host in "${workers[@]}"; do touch "$scratch/$host/tmp/linger"; done
id=$(at_desk "${submit/--wait /}")
given "another is under way" eventually is 6 ranks
check "it holds all six slots" is 6 slots_in_use
given "it is cancelled" at_desk "harrier cancel $id"
check "no rank is left" eventually is 0 ranks
check "nor is any slot held" eventually is 0 slots_in_use
finished=yes
