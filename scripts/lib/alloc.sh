# shellcheck shell=bash
# What the tests of harrier alloc share: a scheduler with TLS and no workers on the host a, and an allocator on the desk.

# shellcheck source=scripts/lib/hosts.sh
. "$(dirname "${BASH_SOURCE[0]}")/hosts.sh"
need jq unshare
cluster=${address[a]}:22300

# serve HOST NAME COMMAND... starts a daemon under the host's name, with a /run of its own, and leaves its pid in $!.
serve() {
	# shellcheck disable=SC2016
	ip netns exec "$prefix-$1" unshare --uts sh -ec '
		hostname "$1"; mount --bind "$2" /etc/hosts; mount -t tmpfs -o mode=755 tmpfs /run; mkdir /run/sshd; shift 2; exec "$@"
	' serve "$1" "$scratch/hosts" "${@:3}" </dev/null >>"$scratch/$2.log" 2>&1 3>&- &
}

# make_cluster HOST... also makes those.
make_cluster() {
	local host
	mkdir "$scratch/bin" "$scratch/work"
	go build -C "$root" -o "$scratch/bin" ./cmd/harrier
	deadline=$((SECONDS + 100))
	export XDG_STATE_HOME=$scratch/state XDG_CONFIG_HOME=$scratch/config TMPDIR=$scratch
	cd "$scratch/work" || exit
	make_network desk a "$@"
	for host in desk a "$@"; do echo "${address[$host]} $host"; done >"$scratch/hosts"
	"$scratch/bin/harrier" init --dir tls >/dev/null
	start_scheduler
}

start_scheduler() {
	serve a scheduler "$scratch/bin/harrier" scheduler --tls-dir tls --listen "$cluster" --central --data-dir "$scratch/data"
	# shellcheck disable=SC2034 # for the scripts
	scheduler=$!
}

harrier() { on desk timeout 60 "$scratch/bin/harrier" "$1" --addr "$cluster" --tls-dir tls "${@:2}"; }

# start_allocator LAUNCHER ARG... returns once the cluster knows of it.
start_allocator() {
	: >"$scratch/alloc.log"
	serve desk alloc "$scratch/bin/harrier" alloc "$1" --addr "$cluster" --tls-dir tls "${@:2}"
	allocator=$!
	eventually logged ready
}

logged() { grep -E "$1" "$scratch/alloc.log"; }
kill_allocator() { kill -KILL "$allocator" && ! wait "$allocator" 2>/dev/null; }
stop_allocator() { kill -TERM "$allocator" && wait "$allocator"; }
workers() { harrier workers --json | jq -r "[.workers[] | ${1:-.name}] | sort | join(\" \")"; }
explains() { harrier explain "$1" | grep -E "$2"; }
refused() { ! harrier "${@:2}" 2>"$scratch/refusal" && grep -E "$1" "$scratch/refusal"; }

# held N submits so many tasks that run until there is a file called go.
held() { harrier submit "${@:2}" --range "1-$1" -- sh -c "touch $PWD/started-{}; until [ -e $PWD/go ]; do sleep 0.1; done"; }
attempts() { harrier wait "$1" >/dev/null && harrier status --json --tasks "$1" | jq -r '[.tasks[] | "\(.state) \(.attempt)"] | unique[]'; }

processes_on() { for host; do ip netns pids "$prefix-$host"; done; }
no_worker_on() { ! processes_on "$@" | xargs -I{} cat /proc/{}/comm 2>/dev/null | grep harrier; }
token_is_hidden() {
	local pid
	for pid in $(processes_on desk "$@"); do
		! grep -sHaFf tls/token "/proc/$pid/cmdline" "/proc/$pid/environ" || return
	done
	! grep -rlFf tls/token "$XDG_STATE_HOME"
}
