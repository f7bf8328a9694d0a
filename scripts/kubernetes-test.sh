#!/usr/bin/env bash
# Applies deploy/kubernetes to a real control plane that enforces the "restricted" Pod Security level. There is no
# container runtime: a test machine stands in for each pod, and runs its arguments with its secret and its probes.
# It needs etcd, kubectl, kube-apiserver and kube-controller-manager, as from conda-forge, and is not part of .ci/run.

# shellcheck source=scripts/lib/machines.sh
. "$(dirname "$0")/lib/machines.sh"
need curl jq openssl etcd kubectl kube-apiserver kube-controller-manager

# It avoids on, whose subshell would take the pid.
start() { ip netns exec "$prefix-desk" "$@" >"$1.log" 2>&1 & }
kube() { on desk kubectl --kubeconfig kubeconfig --cache-dir cache "$@"; }
harrier() { on desk ./harrier "$1" --tls-dir tls --addr "${address[a]}:7420,${address[b]}:7420,${address[c]}:7420" "${@:2}"; }

start_control_plane() {
	local secret=$SRANDOM$SRANDOM
	openssl genrsa -out accounts.key 2048
	echo "$secret,admin,admin,system:masters" >users.csv
	start etcd --data-dir etcd --unsafe-no-fsync
	start kube-apiserver --etcd-servers http://127.0.0.1:2379 --cert-dir certs --token-auth-file users.csv \
		--bind-address "${address[desk]}" --service-cluster-ip-range 10.96.0.0/16 --service-account-issuer test \
		--service-account-key-file accounts.key --service-account-signing-key-file accounts.key
	kube config set-cluster test --server "https://${address[desk]}:6443" --certificate-authority certs/apiserver.crt
	kube config set-credentials admin --token "$secret"
	kube config set-context test --cluster test --user admin
	kube config use-context test
	eventually kube get --raw /readyz || return
	start kube-controller-manager --kubeconfig kubeconfig --leader-elect=false --secure-port 0
	eventually kube label namespace default pod-security.kubernetes.io/enforce=restricted
}

pods() { kube get pods --selector "app.kubernetes.io/component=$1" -o json; }
count() { pods "$1" | jq '.items | length'; }

# selected KIND/NAME PATH counts the pods that the selector there matches.
selected() {
	local selector
	selector=$(kube get "$1" -o json | jq -r "$2"' | to_entries | map("\(.key)=\(.value)") | join(",")')
	kube get pods --selector "$selector" -o name | wc -l
}

# run_pod HOST COMPONENT INDEX does the kubelet's part: names, volumes, variables, the user and the probes.
run_pod() {
	local disk=$scratch/$1 file path central args
	pods "$2" | jq ".items[$3]" >pod.json
	for central in a b c; do echo "${address[$central]} harrier-centrals"; done >"$disk/etc/hosts"
	for path in $(jq -r '.spec.containers[0].volumeMounts[].mountPath' pod.json); do
		install -d -m 2775 -g 7420 "$disk$path"
	done
	path=$(jq -r '.spec | (.volumes[] | select(.secret.secretName == "harrier-tls").name) as $name |
		.containers[0].volumeMounts[] | select(.name == $name).mountPath' pod.json)
	for file in token ca.crt tls.crt tls.key; do
		kube get secret harrier-tls -o json | jq -j --arg file $file '.data[$file] | @base64d' | install -m 440 -g 7420 /dev/stdin "$disk$path/$file"
	done
	mapfile -t args < <(jq -r --arg ip "${address[$1]}" '.metadata.name as $name | .spec.containers[0] |
		def amount: capture("(?<n>[0-9]+)(?<unit>.*)") | (.n | tonumber) * {"": 1000, m: 1, Mi: 1048576000, Gi: 1073741824000}[.unit];
		{"metadata.name": $name, "status.podIP": $ip, "requests.cpu": .resources.requests.cpu, "requests.memory": .resources.requests.memory} as $fields |
		def share: ($fields[.resource] | amount) / (.divisor // "0" | if . == "0" then "1" else . end | amount) | ceil | tostring;
		(.env | map({(.name): (.valueFrom | if .fieldRef then $fields[.fieldRef.fieldPath] else .resourceFieldRef | share end)}) | add) as $env |
		.args[] | gsub("\\$\\((?<name>\\w+)\\)"; $env[.name])' pod.json)
	cp harrier "$disk/local/bin"
	at "$1" systemd-run --unit pod --working-directory /tmp setpriv --reuid 7420 --regid 7420 --clear-groups harrier "${args[@]}"
	jq -r --arg ip "${address[$1]}" '.spec.containers[0] | .ports as $ports | (.readinessProbe, .livenessProbe).httpGet |
		.port as $port | "\(.scheme)://\($ip):\($ports[] | select(.name == $port).containerPort)\(.path)"' pod.json >>probes
}

# The kubelet checks no certificate either.
probes_pass() { on desk xargs -n 1 curl -q --noproxy '*' --insecure --fail --max-time 3 <probes; }
offered() { harrier workers --json | jq -r '.workers[] | "\(.slots) \(.resources.cpu) \(.resources.memory)"'; }

go build -C "$root" -o "$scratch/harrier" ./cmd/harrier
cd "$scratch"
deadline=$((SECONDS + 240))
given "five machines boot" make_machines desk a b c d
given "a control plane starts" start_control_plane
./harrier init --dir tls --host harrier >/dev/null
given "the secret is made" kube create secret generic harrier-tls --from-file=tls
given "the manifests apply, with no unknown field and no warning" kube apply --validate=strict --warnings-as-errors -k "$root/deploy/kubernetes"
given "three centrals are admitted" eventually is 3 count central
given "and three workers" eventually is 3 count worker
for service in harrier harrier-centrals; do
	check "the service $service selects the centrals" is 3 selected service/$service .spec.selector
done
check "so does the budget" is 3 selected poddisruptionbudget/harrier-central .spec.selector.matchLabels

given "a worker starts, before any central" run_pod d worker 0
index=0
for host in a b c; do
	given "a central starts" run_pod "$host" central $((index++))
done
given "every probe passes" eventually probes_pass
check "the worker offers what its pod requests" eventually is "2 2 $((2 << 30))" offered
check "a central answers on loopback, as port-forward needs" on a ./harrier workers --tls-dir tls --addr 127.0.0.1:7420
echo '{"durable": true, "tasks": [{"command": ["true"]}]}' >hello.json
check "a durable job runs" eventually harrier submit --wait hello.json
finished=yes
