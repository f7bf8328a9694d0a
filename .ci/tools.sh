# shellcheck shell=bash
# What the checks need besides Go: it comes from Debian, and from conda-forge if there is a micromamba.

lint_version=2.12.2
cache=${XDG_CACHE_HOME:-$HOME/.cache}/harrier-ci
export PATH=$cache/$lint_version/bin:$PATH

debian_packages=(
	shellcheck
	curl iproute2 jq nftables                                      # test hosts
	dropbear-bin openssh-client openssh-sftp-server procps systemd # the deployment guide
	libopenmpi-dev openmpi-bin                                     # a gang
	munge openssh-server slurm-client slurmctld slurmd             # workers on demand
	chromium chromium-driver prometheus                            # the web page and the metrics
	parallel redis-server rsync                                    # peers to compare with
)
if command -v micromamba >/dev/null; then
	export PYTHON=$cache/python-3.12/bin/python
else
	export PYTHON=/usr/bin/python3
	debian_packages+=(python3-{cloudpickle,joblib,mypy,numpy,pip,psutil,pytest,setuptools,sklearn,venv,wheel})
fi

# Without these, the tests that need them skip.
install_debian_packages() (
	if ! command -v apt-get >/dev/null || [ "$(id -u)" != 0 ]; then
		echo "not root on Debian, so not installing: ${debian_packages[*]}"
		return
	fi
	mapfile -t missing < <(for name in "${debian_packages[@]}"; do
		[ "$(dpkg-query -W -f '${db:Status-Status}' "$name" 2>/dev/null)" = installed ] || echo "$name"
	done)
	((${#missing[@]})) || return 0

	# The tests start servers of their own. This is how Debian is told to start none.
	if [ ! -e /usr/sbin/policy-rc.d ]; then
		trap 'rm /usr/sbin/policy-rc.d' EXIT
		install /dev/stdin /usr/sbin/policy-rc.d <<<$'#!/bin/sh\nexit 101'
	fi
	apt-get update -qq
	DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
)

install_conda_packages() {
	local lint=$cache/$lint_version
	if ! command -v micromamba >/dev/null; then
		[ -x "$lint/bin/golangci-lint" ] ||
			GOBIN=$lint/bin go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$lint_version"
		return
	fi
	[ -x "$lint/bin/golangci-lint" ] || from_conda "$lint" "golangci-lint=$lint_version"
	"$PYTHON" -c 'import cloudpickle, dask.dataframe, IPython, pip, pytest, setuptools, sklearn, sqlalchemy, tables, wheel, zarr' 2>/dev/null || from_conda "${PYTHON%/bin/python}" \
		python=3.12 cloudpickle dask-core distributed ipython joblib numpy pandas partd pyarrow pytables scikit-learn sqlalchemy zarr \
		pip pytest setuptools wheel 'ruff=0.16' 'mypy=1.20'
}

from_conda() { micromamba create -y -q --override-channels -c conda-forge -p "$@"; }
