#!/usr/bin/env bash
# Follows docs/deploying.md word for word, at a desk with ssh to machines that run systemd behind the
# guide's firewall. Between its sections, each host in turn loses its power with durable tasks running.

# shellcheck source=scripts/lib/guide.sh
. "$(dirname "$0")/lib/guide.sh"
need nft jq

firewall() {
	on "$1" nft -f - <<-RULES
		table inet guide {
			chain input {
				type filter hook input priority 0; policy drop
				iif lo accept
				ct state established,related accept
				tcp dport { 22, 7420 } accept
				ip saddr != ${address[desk]} tcp dport { 7421, 7422, 7423 } accept
				ip saddr != ${address[desk]} udp dport { 7421, 7423 } accept
			}
		}
	RULES
}

# Names begin with the host's.
workers() { harrier workers --json | jq -r '[.workers[].name[:1]] | sort | join(" ")'; }
leader() { harrier status --json "$1" | jq -r '.scheduler[:1]'; }
job() { harrier status --json "$1" | jq -r '"\(.state), \(.counts.running) running, \(.counts.succeeded) succeeded"'; }

# submit NAME TASKS SCRIPT prints the id of a durable job with at most one task on a worker.
submit() {
	jq -n --arg name "$1" --argjson tasks "$2" --arg script "$3" '{$name, key: $name, durable: true, estimate: "10ms",
		spread: "worker", tasks: [range($tasks) | {command: ["sh", "-c", $script, $name]}]}' >"$scratch/desk/root/$1.json"
	harrier submit "$1.json"
}

# hold NAME TASKS starts tasks that note each start in the worker's folder, and run until release NAME.
# shellcheck disable=SC2016
hold() { submit "$1" "$2" 'echo >>$0.starts; until [ -e $0.go ]; do sleep 0.1; done'; }
folder() { echo "$scratch/$1/var/lib/harrier-worker"; }
starts() { cat "$scratch"/?/var/lib/harrier-worker/"$1.starts" | wc -l; }
release() { for host in "${@:2}"; do touch "$(folder "$host")/$1.go"; done; }

ends_with() { harrier wait "$1" && is "succeeded, 0 running, $2 succeeded" job "$1"; }
runs() { harrier run --shell "$1" ::: once; }
cannot() { runs "if $1; then exit 1; fi # {}"; }
draining() { at "$1" systemctl show --value -p ActiveState harrier-worker | grep deactivating; }
# shellcheck disable=SC2016 # expanded on the host
version() { at "$1" sh -c '/proc/$(systemctl show --value -p MainPID harrier-worker)/exe version' | grep -oE 'v0[.0-9]+'; }

# refuses HOST WORDS ARG... runs install.sh there, from the archive that the guide unpacked.
refuses() { ! at "$1" harrier-v0.1.0-linux-amd64/deploy/systemd/install.sh "${@:3}" 2>"$scratch/refusal" && grep -F "$2" "$scratch/refusal"; }

for version in v0.1.0 v0.1.1; do
	"$root/scripts/release.sh" $version "$scratch/$version" linux-amd64 >/dev/null
done
deadline=$((SECONDS + 240))
given "five machines boot" make_machines desk a b c d
for host in a b c d; do firewall "$host"; done
cp "$scratch"/v*/*.tar.gz "$scratch/desk/root"

given "the guide: three hosts" follow "Three hosts"
given "each has a worker" eventually is "a b c" workers
for unit in scheduler worker; do
	check "systemd finds no fault in the $unit's unit" is "" at a sh -c "systemd-analyze verify harrier-$unit.service 2>&1 || echo failed"
done
check "a task can write to its folder and to /tmp" runs 'touch {} /tmp/{}'
check "large output passes through the stores" ends_with "$(submit output 3 'seq 300000')" 3
check "it cannot list the durable jobs' folder" cannot 'ls /var/lib/harrier'
check "nor /home" cannot 'ls /home'
check "install.sh refuses an address with a port" refuses desk "with no port" 10.0.0.2:7420 10.0.0.5 tls
check "and two centrals" refuses desk "not 1, 3 or 5" 10.0.0.2 10.0.0.5,10.0.0.6 tls
check "and a wrong folder" refuses desk "token is missing" 10.0.0.2 10.0.0.5 .
check "and to overwrite a host's settings" refuses a "set up already" 10.0.0.5 10.0.0.5 tls

jobs=() remaining="a b c"
while [ -n "$remaining" ]; do
	id=$(hold "round-${#jobs[@]}" 3) name=round-${#jobs[@]}
	jobs+=("$id")
	given "a durable job has a task on each host" eventually is 3 starts "$name"
	lost=$(leader "$id") role=leader
	[[ $remaining = *$lost* ]] || lost=${remaining:0:1} role=follower
	remaining=$(tr -d "$lost" <<<"$remaining" | xargs)
	read -r left right <<<"$(tr -d "$lost" <<<"a b c")"

	echo "-- $lost, the $role, loses its power"
	given "it is off" power_off "$lost"
	check "a new durable job runs" harrier submit --wait hello.json
	check "so does harrier run" is "$(seq 4)" harrier run -k --range 1-4 -- echo
	release "$name" "$left" "$right"
	check "the job that was running ends, with one result a task" ends_with "$id" 3
	check "only the lost task started again" is 4 starts "$name"
	given "$lost boots" power_on "$lost"
	given "its worker is back" eventually is "a b c" workers
	given "its central knows the job" eventually harrier wait --addr "${address[$lost]}:7420" "$id"
done

echo "-- settings, a drain and an upgrade"
given "the guide: a setting" follow "What is installed"
check "a job can require the new label" harrier run --wait-for-workers --require zone=a -- true ::: once
given "the guide: more workers" follow "More workers"
given "there are four" eventually is "a b c d" workers

id=$(hold drain 4)
jobs+=("$id")
given "each has a task" eventually is 4 starts drain
at d systemctl stop --no-block harrier-worker
check "systemctl stop waits for the task" eventually draining d
release drain a b c d
check "the job ends" ends_with "$id" 4
check "no task started again" is 4 starts drain

given "the guide: upgrading" follow "Upgrading"
for host in a b c d; do
	check "$host runs the new version" is v0.1.1 version "$host"
done
for id in "${jobs[@]}"; do
	check "an earlier durable job is still there" harrier wait "$id"
done
check "every block that the guide leaves to this test was run" followed_all
finished=yes
