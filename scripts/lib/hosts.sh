# shellcheck shell=bash
# Test hosts. They and their bridge are network namespaces with no route out, so the machine's own
# network and firewall are left alone.

# shellcheck source=scripts/lib/checks.sh
. "$(dirname "${BASH_SOURCE[0]}")/checks.sh"
[ "$(id -u)" = 0 ] || skip "network namespaces need root"
need ip

declare -A address=([desk]=10.0.0.2 [a]=10.0.0.5 [b]=10.0.0.6 [c]=10.0.0.7 [d]=10.0.0.8)
prefix=harrier-$$-${scratch##*.}
namespaces=()

# on HOST COMMAND... runs it in the host's network.
on() { ip netns exec "$prefix-$1" "${@:2}"; }

add_namespace() {
	ip netns add "$prefix-$1"
	namespaces+=("$prefix-$1")
}

# make_network HOST...
make_network() {
	local host
	at_exit remove_network
	add_namespace net
	on net ip link add switch up type bridge
	for host; do
		add_namespace "$host"
		on net ip link add "to-$host" up master switch type veth peer name eth0 netns "$prefix-$host"
		on "$host" ip address add "${address[$host]}/24" dev eth0
		on "$host" ip link set eth0 up
		on "$host" ip link set lo up
	done
}

# What is in the namespaces was started here: daemons, their guards and their tasks.
remove_network() {
	local namespace
	for namespace in "${namespaces[@]}"; do
		ip netns pids "$namespace" | xargs -r kill -KILL 2>/dev/null
		ip netns delete "$namespace"
	done
}
