#!/usr/bin/env bash
# Runs a cluster on three hosts with TLS, cuts it in two, heals it,
# and checks what docs/guarantees.md promises.
#
#   host a: the central scheduler, a worker  |
#   host c: a worker, harrier run            |  host b: a scheduler, a worker
#
# Then each host gets a central that keeps durable jobs. One worker's links are reset, and the
# leader's host is cut off.

# shellcheck source=scripts/lib/hosts.sh
. "$(dirname "$0")/lib/hosts.sh"
need ss nft curl jq

port=7420 # of the schedulers that are asked

# The network.

# deafen HOST ADDRESSES drops packets as they arrive, so the sender gets no error, only silence.
deafen() {
	on "$1" nft -f - <<-RULES
		table ip partition {
			chain input {
				type filter hook input priority 0
				ip saddr { $2 } drop
			}
		}
	RULES
}

# cut_off HOST OTHER OTHER
cut_off() {
	deafen "$1" "${address[$2]}, ${address[$3]}"
	deafen "$2" "${address[$1]}"
	deafen "$3" "${address[$1]}"
}

heal() {
	local host
	for host in a b c; do
		on "$host" nft delete table ip partition
	done
}

# callers HOST PORT lists the far ends of the connections to a port, as nft writes them.
callers() { on "$1" ss -Htn state established "sport = :$2" | awk '{ sub(":", " . ", $4); print $4 }'; }
hung_up() { ! callers "$1" "$2" | grep -Fx "$3"; }

# reset_links HOST PORT spares new connections, since a refused one would prove the daemon dead.
reset_links() {
	local old
	old=$(callers "$1" "$2") && [ -n "$old" ] || return
	on "$1" nft -f - <<-RULES || return
		table ip resets {
			chain input {
				type filter hook input priority 0
				tcp dport $2 tcp flags & (syn | rst) == 0 ip saddr . tcp sport { $(paste -sd , <<<"$old") } reject with tcp reset
			}
		}
	RULES
	eventually hung_up "$1" "$2" "$old" && on "$1" nft delete table ip resets
}

# The cluster.

# start HOST LOG ARG... runs harrier in the background. It avoids on, whose subshell would take the pid.
start() {
	TEST_HOST=$1 ip netns exec "$prefix-$1" ./harrier "$3" --tls-dir tls "${@:4}" </dev/null >"$2.out" 2>"$2.log" &
}

start_worker() {
	start "$1" "worker-$1" worker --name "worker-$1" --label "host=$1" --slots 8 \
		--listen "${address[$1]}:0" --join "${address[a]}:7420"
}

# api HOST PATH [CURL_ARG...] asks a host's scheduler, from that host.
api() {
	on "$1" curl -q -sS --noproxy '*' --max-time 3 --cacert tls/ca.crt -H @authorization \
		--connect-to "::${address[$1]}:$port" "https://member.harrier.invalid$2" "${@:3}"
}

# ask HOST PATH FILTER prints a part of the answer.
ask() { api "$1" "$2" | jq -r "$3"; }

workers() { ask "$1" /v1/workers '[.workers[].name | ltrimstr("worker-")] | sort | join(" ")'; }
state() { ask "$1" "/v1/jobs/$2" '.state // .error.code'; }
submit() { api "$1" /v1/jobs -d "$2" "${@:3}" | jq -er '.id // error(tojson)'; }

# runs_on SCHEDULER ESTIMATE HOST... runs a job with a task for each of the hosts.
runs_on() {
	local job
	job=$(jq -n --arg estimate "$2" '{$estimate, tasks: [$ARGS.positional[] |
		{command: ["printenv", "TEST_HOST"], require: {host: .}}]}' --args "${@:3}")
	is "${*:3}" printed "$1" "$job"
}

printed() {
	api "$1" '/v1/jobs?wait=true' --max-time 10 -d "$2" |
		jq -r '.error.message // ([.results[].stdout | rtrimstr("\n")] | join(" "))'
}

# outcomes HOST JOB prints a job's whole stream of results on one line.
outcomes() {
	api "$1" "/v1/jobs/$2/results" |
		jq -rs 'map(if .end then "end" elif .state then "\(.state) in attempt \(.attempt) on \(.stdout)" else tojson end) | join(", ")'
}

refused() {
	local status=0 message
	message=$(on a timeout 5 ./harrier "$@" --token-file tls/token 2>&1) || status=$?
	echo "status $status: $message"
	[[ $status = 2 && $message = *"in the clear"*--tls-dir* ]]
}

# held NAME FIELDS is a job of one task that notes each start in NAME.starts, and ends once NAME.go exists.
held() {
	jq -n --arg name "$1" --arg dir "$scratch" "$2"' + {$name, wait_for_workers: true, tasks: [{$dir, command: ["sh", "-c",
		"echo $TEST_HOST >>$0.starts; echo $$ >$0.$TEST_HOST.pid; until [ -e $0.go ]; do sleep 0.2; done; printf $TEST_HOST", $name]}]}'
}

starts() { paste -sd ' ' "$1.starts"; }
noops() { jq -n --arg name "$1" '{$name, durable: true, wait_for_workers: true, tasks: [range(20) | {func: "noop"}]}'; }

# acknowledge HOST NAME submits a durable job, which may have to wait for an election.
acknowledged=()
acknowledge() {
	local id
	id=$(submit "$1" "$(noops "$2")" --max-time 12) && acknowledged+=("$id")
}

each_has_one_result() {
	local id
	for id in "${acknowledged[@]}"; do
		api "$1" "/v1/jobs/$id/results" |
			jq -es '.[-1].end and (.[:-1] | all(.state == "succeeded") and (map(.index) | sort) == [range(20)])' || return
	done
}

alive() { kill -0 "$1"; }
gone() { ! kill -0 "$1"; }
run_output() { sort -n run.out | paste -sd ' '; }
run_succeeds() { eventually gone "$run" && wait "$run"; }

go build -C "$root" -o "$scratch/harrier" ./cmd/harrier
cd "$scratch"
deadline=$((SECONDS + 110)) # for all the waiting together
make_network a b c
./harrier init --dir tls >/dev/null
echo "Authorization: Bearer $(./harrier token --tls-dir tls)" >authorization

echo "-- three hosts"
check "a scheduler refuses to listen openly without TLS" refused scheduler --listen "${address[a]}:7420"
check "so does a worker" refused worker --listen "${address[a]}:0" --join "${address[a]}:7420"

start a scheduler-a scheduler --name scheduler-a --listen "${address[a]}:7420" --central
start b scheduler-b scheduler --name scheduler-b --listen "${address[b]}:7420" --join "${address[a]}:7420"
start_worker b
given "scheduler a finds the first worker, on b" eventually is b workers a

# While b has the only worker, this task must start there. It ends only on another host.
stranded=$(submit a "$(jq -n --arg dir "$scratch" '{tasks: [{$dir, command: ["sh", "-c",
	"if [ $TEST_HOST = b ]; then echo $$ >attempt.pid; exec sleep 120; fi; printf \"another host\""]}]}')")
one_result="succeeded in attempt 2 on another host, end"
given "a task of scheduler a starts on b" eventually test -s attempt.pid
old_attempt=$(<attempt.pid)

start_worker a
start_worker c
for host in a b; do
	given "scheduler $host lists every worker" eventually is "a b c" workers "$host"
	check "scheduler $host runs a job on every host" runs_on "$host" 10ms a b c
done
job_of_b=$(submit b '{"tasks": [{"func": "noop"}]}')
given "scheduler a answers for a job of b" eventually is succeeded state a "$job_of_b"
given "scheduler b answers for a job of a" eventually is running state b "$stranded"

# It is told only of scheduler b. Its last three tasks cannot end before the cut.
# shellcheck disable=SC2016
start c run run --addr "${address[b]}:7420" --name mover --workdir "$scratch" --estimate 10ms --range 1-6 -- \
	timeout 120 sh -c 'echo $1 | tee -a ran; until [ $1 -le 3 ] || [ -e cut ]; do sleep 0.2; done' sh {}
run=$!
given "harrier run is half way through a job at scheduler b" eventually is "1 2 3" run_output

echo "-- b is cut off from a and c"
cut_off b a c
touch cut

check "scheduler a lists only the workers on a and c" eventually is "a c" workers a
check "scheduler b lists only the worker on b" eventually is b workers b
check "the task on b runs elsewhere, and has one result" eventually is "$one_result" outcomes a "$stranded"
check "its old attempt still runs on b" alive "$old_attempt"
check "scheduler a runs a short job on a and c" runs_on a 10ms a c
check "scheduler a runs a long job on a and c" runs_on a 1h a c
check "scheduler b runs a short job on b" runs_on b 10ms b
check "scheduler b runs a long job on b, without the central" runs_on b 1h b
check "harrier run succeeds" run_succeeds
check "it printed each output once" is "1 2 3 4 5 6" run_output
check "it moved its job to scheduler a" \
	is 6 ask a /v1/jobs '.jobs[] | select(.name == "mover" and .scheduler == "scheduler-a") | .counts.succeeded'
check "the tasks that had ended did not run again" is 3 grep -c '^[123]$' ran
# These also show that gossip has given up on the other side, so that there is something to rejoin.
check "scheduler a takes the jobs of b for lost" eventually is job_lost state a "$job_of_b"
check "scheduler b takes the jobs of a for lost" eventually is job_lost state b "$stranded"

echo "-- the network heals"
heal

check "the old attempt on b is stopped" eventually gone "$old_attempt"
for host in a b; do
	check "scheduler $host lists every worker again" eventually is "a b c" workers "$host"
done
check "scheduler a answers for a job of b again" eventually is succeeded state a "$job_of_b"
check "scheduler b answers for a job of a again" eventually is succeeded state b "$stranded"
for host in a b; do
	check "the task still has one result, at scheduler $host" is "$one_result" outcomes "$host" "$stranded"
	check "scheduler $host runs a short job on every host" runs_on "$host" 10ms a b c
	check "scheduler $host runs a long job on every host" runs_on "$host" 1h a b c
done

echo "-- three centrals keep durable jobs"
port=7430
for host in a b c; do
	start "$host" "central-$host" scheduler --name "central-$host" --listen "${address[$host]}:$port" \
		--join "${address[a]}:7420" --central --central-peers 3 --data-dir "data-$host"
done
for host in a b c; do
	given "central $host accepts a durable job" eventually acknowledge "$host" before
done
leader=$(ask a "/v1/jobs/${acknowledged[0]}" '.scheduler | ltrimstr("central-")')
read -r left right <<<"$(tr -d "$leader" <<<"a b c")"

steady=$(submit "$leader" "$(held steady "{durable: true, require: {host: \"$left\"}}")")
ordinary=$(submit "$right" "$(held ordinary "{durable: false, require: {host: \"$left\"}}")")
# Two further workers fit this one, and the second starts only once the first has it.
roaming=$(submit "$leader" "$(held roaming '{durable: true, require: {pool: "roaming"}}')")
start_roaming() { start "$1" "roaming-$1" worker --label pool=roaming --slots 1 --listen "${address[$1]}:0" --join "${address[$1]}:$port"; }
start_roaming "$leader"
given "a durable task starts on $leader, the leader's host" eventually is "$leader" starts roaming
start_roaming "$right"
given "a durable task starts on $left" eventually is "$left" starts steady
given "so does an ordinary one" eventually is "$left" starts ordinary

echo "-- the links of the worker on $left are reset"
worker_port=$(ask "$left" /v1/workers ".workers[] | select(.name == \"worker-$left\").addr | split(\":\")[1]")
given "each of them has closed" reset_links "$left" "$worker_port"
touch ordinary.go
check "the ordinary task ends in its first attempt" eventually is "succeeded in attempt 1 on $left, end" outcomes "$right" "$ordinary"
check "it started once" is "$left" starts ordinary

echo "-- $leader, the leader's host, is cut off"
cut_off "$leader" "$left" "$right"
api "$leader" /v1/jobs -d "$(noops minority)" --max-time 20 -o refusal -w '%{http_code}' >refusal.status &
minority=$!
for host in "$left" "$right"; do
	check "central $host accepts a durable job" acknowledge "$host" during
done
wait "$minority" || true
check "central $leader refuses one with 503" is "503 unavailable" echo "$(<refusal.status)" "$(jq -r .error.code refusal)"
check "it still runs an ordinary job" runs_on "$leader" 10ms "$leader"
check "the durable task on $leader starts again on $right" eventually is "$leader $right" starts roaming
old_attempt=$(<"roaming.$leader.pid")
check "its old attempt still runs" alive "$old_attempt"

echo "-- the network heals"
heal
check "the old attempt on $leader is stopped" eventually gone "$old_attempt"
check "central $leader accepts a durable job again" eventually acknowledge "$leader" after
touch steady.go roaming.go
for host in a b c; do
	check "at central $host, each acknowledged job has one result a task" each_has_one_result "$host"
	check "the task that moved has one result" is "succeeded in attempt 2 on $right, end" outcomes "$host" "$roaming"
	check "the durable task on $left has the result of its first attempt" is "succeeded in attempt 1 on $left, end" outcomes "$host" "$steady"
done
check "it started once, through the reset and the cut" is "$left" starts steady
check "the durable jobs are those that were acknowledged" is "after before before before during during roaming steady" \
	ask "$leader" /v1/jobs '[.jobs[] | select(.durable).name] | sort | join(" ")'
finished=yes
