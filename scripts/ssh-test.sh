#!/usr/bin/env bash
# Checks what docs/on-demand.md promises over ssh, with OpenSSH's server on three test hosts. The first lacks the program.

# shellcheck source=scripts/lib/alloc.sh
. "$(dirname "$0")/lib/alloc.sh"
need ssh ssh-keygen /usr/sbin/sshd

start_sshd() {
	serve "$1" "sshd-$1" /usr/sbin/sshd -De -f /dev/null -h "$scratch/key" -p 22322 -o "AuthorizedKeysFile=$scratch/key.pub" -o StrictModes=no \
		-o "SetEnv=PATH=$2/usr/bin:/bin XDG_CONFIG_HOME=$scratch/nothing TMPDIR=$scratch"
	eventually grep -q listening "$scratch/sshd-$1.log"
}

allocate() { start_allocator ssh --ssh-arg="-F$scratch/ssh_config" --idle-timeout 1s --slots 1 "$@"; }
logins() { cat "$scratch"/sshd-[cd].log | grep -c Accepted; }
restart_scheduler() { kill -TERM "$scheduler" && wait "$scheduler" && eventually logged "out of reach" && start_scheduler; }
outlasts() { ! harrier run -- sleep ::: 100 2>"$scratch/said" && grep "outlasted the time limits of 3 workers" "$scratch/said"; }

make_cluster b c d
ssh-keygen -q -t ed25519 -N '' -f "$scratch/key"
echo "* $(cat "$scratch/key.pub")" >"$scratch/known_hosts"
printf 'Port 22322\nIdentityFile %s\nIdentityAgent none\nUserKnownHostsFile %s\n' "$scratch/key" "$scratch/known_hosts" >"$scratch/ssh_config"
given "a host without the program has sshd" start_sshd b ""
for host in c d; do given "so has $host, with it" start_sshd "$host" "$scratch/bin:"; done

given "an allocator starts" allocate --label "note=it's \$HOME; \`so\`" b c d
check "a job with default flags runs to its end" is "$(seq 3)" harrier run -k --range 1-3 -- echo
check "the allocator says what the first host lacks" eventually logged 'failed to start.*"b".*not found.*--program'
given "the workers leave" eventually no_worker_on b c d
given "and are off the list" eventually is "" workers

before=$(logins)
id=$(held 4)
given "the next job gets workers again" eventually is "c d" workers
check "their label is as it was given" is "it's \$HOME; \`so\` it's \$HOME; \`so\`" workers .labels.note
check "the token is in no command line, variable or log" token_is_hidden b c d
check "the allocator is killed" kill_allocator
given "and started again" allocate b c d
check "it finds both workers" eventually is 2 grep -c "has joined" "$scratch/alloc.log"
given "the scheduler is away for a while" restart_scheduler
check "the allocator finds it again" eventually logged "is in reach"
touch go
check "the job runs to its end" is "succeeded 1" attempts "$id"
check "no host got a second worker" is $((before + 2)) logins
given "the workers leave again" eventually is "" workers
check "a gang gets two hosts at once" is "succeeded 1" attempts "$(harrier submit --gang --range 1-2 -- true)"
check "the allocator stops well" stop_allocator
check "the workers are gone afterwards" eventually no_worker_on b c d
check "a job is refused again" eventually refused "no workers" submit -- true ::: 1

given "an allocator starts whose workers stay for 3 s" allocate --time-limit 3s c
check "a task that outlasts them all ends, and says so" outlasts
check "the allocator stops well" stop_allocator
check "no worker is left" eventually no_worker_on c
finished=yes
