# shellcheck shell=bash
# Makes test hosts into freshly installed machines, with systemd as process 1, a journal and an ssh
# server. Each has a disk of its own in the scratch folder, and sees only /usr of the real machine,
# read-only. No unit of the real machine is started.

# shellcheck source=scripts/lib/hosts.sh
. "$(dirname "${BASH_SOURCE[0]}")/hosts.sh"
need /usr/lib/systemd/systemd ss pgrep unshare nsenter findmnt dropbear ssh scp /usr/lib/sftp-server
cgroups=$(findmnt -nf -t cgroup2 -o TARGET) || skip "systemd needs cgroup2"
cgroups+=$(sed -n 's/^0:://p' /proc/self/cgroup)/$prefix
declare -A init # the pid of each machine's systemd

# make_machines HOST... installs and boots them. Root on each may log in to the others.
make_machines() {
	local host
	make_network "$@"
	mkdir "$cgroups"
	at_exit remove_machines
	ssh-keygen -q -t ed25519 -N '' -f "$scratch/key"
	for host; do
		install_system "$scratch/$host"
		power_on "$host"
	done
}

install_system() (
	mkdir -p "$1"/{dev,etc/systemd/system,home,local/bin,proc,root/.ssh,run,sys,tmp,usr,var/{lib,tmp,log/journal}}
	cd "$1" || exit
	chmod 1777 tmp var/tmp
	ln -s ../run var/run
	cp -a --parents /bin /sbin /lib /lib64 /etc/{alternatives,os-release} . 2>/dev/null || true # links into /usr
	echo 'root:*:0:0::/root:/bin/bash' >etc/passwd
	echo 'root:x:0:' >etc/group
	echo /bin/bash >etc/shells
	systemd-id128 new >etc/machine-id
	cp "$scratch/key" root/.ssh/id_ed25519
	cp "$scratch/key.pub" root/.ssh/authorized_keys
	printf 'StrictHostKeyChecking accept-new\nLogLevel error\n' >root/.ssh/config

	cd etc/systemd/system || exit
	cp /usr/lib/systemd/system/systemd-journald.{service,socket} .
	printf '[Unit]\n' | tee {sysinit,basic,network-online}.target >/dev/null
	printf '[Unit]\nWants=systemd-journald.service ssh.service\n' >multi-user.target
	printf '[Service]\nExecStart=/usr/sbin/dropbear -FRs\nConfigurationDirectory=dropbear\n' >ssh.service
	printf '[Journal]\nReadKMsg=no\nAudit=no\n' >../journald.conf
)

# boot HOST DISK is process 1 of new namespaces.
boot() {
	cd "$2" || exit
	hostname "$1"
	mount --bind . . && cd "$2" || exit
	mount --bind -o ro /usr usr
	mount --bind local usr/local
	mount -t proc proc proc
	mount --bind -o ro proc/sys proc/sys
	mount -t sysfs -o ro sysfs sys
	mount -t cgroup2 cgroup2 sys/fs/cgroup
	mount -t tmpfs -o mode=755 tmpfs run
	install -D /dev/null run/systemd/journal/flushed # so the journal is kept on the disk
	mount -t tmpfs -o mode=755 tmpfs dev
	cp -a /dev/{null,zero,full,random,urandom,tty,fd,stdin,stdout,stderr} dev
	mkdir dev/{pts,shm}
	mount -t devpts -o newinstance,ptmxmode=666 devpts dev/pts
	ln -s pts/ptmx dev/ptmx
	pivot_root . tmp
	umount -l /tmp
	exec env -i container=harrier-test SYSTEMD_UNIT_PATH=/etc/systemd/system SYSTEMD_GENERATOR_PATH=/none \
		setpriv --bounding-set -sys_module,-sys_time,-sys_rawio,-sys_boot /usr/lib/systemd/systemd --unit multi-user.target
}

power_on() {
	mkdir "$cgroups/$1"
	on net ip link set "to-$1" up
	(
		echo "$BASHPID" >"$cgroups/$1/cgroup.procs"
		exec nsenter --net="/run/netns/$prefix-$1" unshare --mount --pid --uts --ipc --cgroup --fork --kill-child \
			bash -ec "$(declare -f boot); boot \"\$@\"" boot "$1" "$scratch/$1"
	) </dev/null >>"$scratch/boot-$1.log" 2>&1 3>&- &
	disown
	eventually pgrep -P $! -x systemd && init[$1]=$(pgrep -P $!) && eventually listens "$1" 22
}

listens() { on "$1" ss -Hltn "sport = :$2" | grep .; }

# power_off HOST unplugs it first, so that the others see silence and not connections that close.
power_off() {
	on net ip link set "to-$1" down
	echo 1 >"$cgroups/$1/cgroup.kill"
	eventually find "$cgroups/$1" -depth -type d -delete
}

# at HOST COMMAND... runs it on the machine, as root.
at() {
	nsenter --target "${init[$1]}" --mount --pid --uts --ipc --net --root --wdns=/root \
		env -i HOME=/root PATH=/usr/local/bin:/usr/bin:/usr/sbin "${@:2}"
}

remove_machines() {
	local host
	for host in "${!init[@]}"; do
		journalctl -q --directory "$scratch/$host/var/log/journal" >"$scratch/journal-$host.log"
	done
	echo 1 >"$cgroups/cgroup.kill"
	deadline=$((SECONDS + 10))
	eventually find "$cgroups" -depth -type d -delete
}
