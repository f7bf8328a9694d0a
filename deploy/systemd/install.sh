#!/usr/bin/env bash
# Installs Harrier on this host from an unpacked release, and starts it. See docs/deploying.md.
set -euo pipefail
umask 022

refuse() {
	cat >&2 <<-USAGE
		install.sh: $1
		usage: install.sh ADDRESS CENTRALS TLS_DIR    a first installation
		       install.sh                             an upgrade, which keeps /etc/harrier
		ADDRESS is this host's. CENTRALS is 1, 3 or 5 addresses with commas, written the same on every host.
		A host that is among them runs a central and a worker, and any other only a worker.
	USAGE
	exit 2
}

here=$(dirname "$0")
program=$here/../../bin/harrier
config=/etc/harrier

# with_port ADDRESS PORT
with_port() { if [[ $1 = *:* ]]; then echo "[$1]:$2"; else echo "$1:$2"; fi; }

configure() {
	local address=$1 tls=$3 centrals central join='' file host='([[:alnum:].-]+|[[:xdigit:]]*:[[:xdigit:]]*:[[:xdigit:]:]*)'
	[[ $address =~ ^$host$ ]] || refuse "\"$address\" is not an address; write it like 10.0.0.5, with no port"
	[[ $2 =~ ^$host(,$host,$host){0,2}$ ]] || refuse "\"$2\" is not 1, 3 or 5 addresses; write it like 10.0.0.5,10.0.0.6,10.0.0.7"
	for file in token ca.crt tls.crt tls.key; do
		[ -f "$tls/$file" ] || refuse "$tls/$file is missing; copy the folder that \`harrier init\` made"
	done
	IFS=, read -ra centrals <<<"$2"
	for central in "${centrals[@]}"; do
		join+=${join:+,}$(with_port "$central" 7420)
	done

	install -D -m 644 "$here/harrier.sysusers" /etc/sysusers.d/harrier.conf
	systemd-sysusers /etc/sysusers.d/harrier.conf
	install -d -m 750 -g harrier $config $config/tls
	install -m 640 -g harrier "$tls"/{token,ca.crt,tls.crt,tls.key} $config/tls
	[[ ,$2, != *",$address,"* ]] || cat >$config/scheduler.env <<-SETTINGS
		# Each flag of \`harrier scheduler\` has such a variable.
		HARRIER_SCHEDULER_LISTEN=$(with_port "$address" 7420)
		HARRIER_SCHEDULER_JOIN=$join
		HARRIER_SCHEDULER_TLS_DIR=$config/tls
		HARRIER_SCHEDULER_CENTRAL=true
		HARRIER_SCHEDULER_CENTRAL_PEERS=${#centrals[@]}
		HARRIER_SCHEDULER_DATA_DIR=/var/lib/harrier
	SETTINGS
	cat >$config/worker.env <<-SETTINGS
		# Each flag of \`harrier worker\` has such a variable.
		HARRIER_WORKER_LISTEN=$(with_port "$address" 7422)
		HARRIER_WORKER_JOIN=$join
		HARRIER_WORKER_TLS_DIR=$config/tls
	SETTINGS
}

[ "$(id -u)" = 0 ] || refuse "run it as root"
"$program" --help >/dev/null || refuse "bin/harrier does not run; unpack the release for $(uname -sm)"
if [ -e $config/worker.env ]; then
	[ $# = 0 ] || refuse "this host is set up already; edit the files in $config, or remove that folder to start afresh"
else
	[ $# = 3 ] || refuse "a first installation needs three arguments"
	configure "$@"
fi

install -D "$program" /usr/local/bin/harrier
units=()
for role in scheduler worker; do
	[ -e $config/$role.env ] || continue
	install -m 644 "$here/harrier-$role.service" /etc/systemd/system
	units+=("harrier-$role")
done
systemctl enable --quiet "${units[@]}"
systemctl daemon-reload
systemctl restart "${units[@]}" || true # the check below says why

# A daemon that refuses its settings does so at once.
sleep 1
for unit in "${units[@]}"; do
	if ! systemctl is-active --quiet "$unit"; then
		journalctl --no-pager --lines 5 --output cat --unit "$unit" >&2
		echo "install.sh: $unit did not start; correct the files in $config, and run install.sh with no arguments" >&2
		exit 1
	fi
done
echo "running on $(uname -n): ${units[*]}"
