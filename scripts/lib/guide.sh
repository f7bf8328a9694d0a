# shellcheck shell=bash
# Types the commands of docs/deploying.md, as they stand there, on the test machine called desk.

# shellcheck source=scripts/lib/machines.sh
. "$(dirname "${BASH_SOURCE[0]}")/machines.sh"
[ "$(uname -m)" = x86_64 ] || skip "the guide names the archive for amd64"

guide=$root/docs/deploying.md
mark="<!-- run by: scripts/${0##*/} -->"

# follow HEADING runs the section's blocks that bear this script's mark, and keeps the shell's variables for the next.
follow() {
	awk -v heading="## $1" -v mark="$mark" -v followed="$scratch/followed" '
		/^## / { inside = $0 == heading }
		inside && $0 == mark { print >>followed; getline; while ((getline) > 0 && $0 != "```") print }
	' "$guide" >"$scratch/desk/root/typed"
	touch "$scratch/desk/root/shell"
	[ -s "$scratch/desk/root/typed" ] && at desk timeout 100 bash -exo pipefail -c 'set -a; . ./shell; . ./typed; export -p >shell'
}

followed_all() { is "$(grep -Fx "$mark" "$guide")" cat "$scratch/followed"; }

# shellcheck disable=SC2016 # expanded at the desk
harrier() { at desk timeout 60 bash -c '. ./shell; exec harrier "$1" --tls-dir tls "${@:2}"' harrier "$@"; }
