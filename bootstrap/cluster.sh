#!/usr/bin/env bash
# Starts and stops the nodes of a cluster, on this machine or over ssh. It keeps to bash 3.2.
set -euo pipefail
export LC_ALL=C
unset CDPATH CHORUS_CLUSTER

usage() {
	cat <<'END'
usage: cluster.sh up N            [--dir D] [--chorus PROGRAM] [-- FLAGS OF chorus node]
       cluster.sh up --hosts FILE [--dir D] [--chorus PROGRAM] [-- FLAGS OF chorus node]
       cluster.sh status | logs [I] | down  [--dir D]

up starts the nodes that are not running, and waits until all see each other. It writes
D/cluster.yaml for --cluster, and D/node-I.pid. D defaults to ~/.chorus/cluster.
Each line of FILE is [USER@]HOST, and then perhaps the ADDRESS[:PORT] to listen on there.
END
}

die() {
	printf 'cluster.sh: %s\n' "$*" >&2
	exit 1
}

# These run on a node's host. Each takes the folder with the node's files, and its number.

# node_pid fails unless the recorded process is still that node. Since ps may rewrite
# unusual characters, those of the folder match anything.
node_pid() {
	local pid
	pid=$(cat "$1/node-$2.pid" 2>/dev/null) || return 1
	[[ $pid =~ ^[1-9][0-9]*$ ]] || return 1
	[[ $(ps -ww -o args= -p "$pid" 2>/dev/null) == *" --name node-$2 --key "${1//[!A-Za-z0-9._\/ -]/*}/cluster.key ]] || return 1
	echo "$pid"
}

# start_node also takes the program and its flags, and prints the node's process id.
start_node() {
	local folder=$1 i=$2 program=$3 log=$1/node-$2.log pid before
	shift 3
	command -v ps >/dev/null || die "ps is needed to tell which nodes run: install procps"
	node_pid "$folder" "$i" && return
	: >>"$log"
	before=$(wc -c <"$log")
	set -m # a process group of its own, so that a Ctrl-C here does not reach it
	nohup "$program" node "$@" --cluster= --name "node-$i" --key "$folder/cluster.key" </dev/null >>"$log" 2>&1 &
	pid=$!
	set +m
	disown "$pid" 2>/dev/null || true
	echo "$pid" >"$folder/node-$i.pid"
	until [[ $(tail -c "+$((before + 1))" "$log") == *" is up at "* ]]; do
		if ! kill -0 "$pid" 2>/dev/null; then
			rm -f "$folder/node-$i.pid"
			die "node-$i did not start: $(tail -c "+$((before + 1))" "$log")"
		fi
		sleep 0.1
	done
	echo "$pid"
}

stop_node() {
	local pid deadline=$((SECONDS + 600))
	if pid=$(node_pid "$1" "$2"); then
		kill -TERM "$pid" && kill -CONT "$pid" 2>/dev/null
		while node_pid "$1" "$2" >/dev/null; do
			((SECONDS < deadline)) || die "node-$2 is still saving or stuck after ten minutes: kill -9 $pid loses the steps since the last checkpoint"
			sleep 0.1
		done
		echo "node-$2 has stopped"
	fi
	rm -f "$1/node-$2.pid"
}

node_log() { cat "$1/node-$2.log"; }

# The rest runs here. D/cluster.hosts has a line for each node that was ever started over ssh.

remote() { ssh -o BatchMode=yes -o ConnectTimeout=10 -o ServerAliveInterval=10 -- "$@"; }

host_of() { sed -n "$1s/ .*//p" "$dir/cluster.hosts"; }

# on_host FUNCTION I ARGUMENT... sends the code on stdin, which spares it the login shell's quoting.
on_host() {
	local action=$1
	shift
	if [[ ! -f $dir/cluster.hosts ]]; then
		("$action" "$dir" "$@")
		return
	fi
	{
		echo 'export LC_ALL=C'
		declare -f die node_pid "$action"
		printf '%s %s' "$action" "$remote_dir"
		printf ' %q' "$@"
		echo
	} | remote "$(host_of "$1")" bash -s
}

# copy HOST FILE NAME MODE renames in a second call, since a broken connection looks like the file's end.
copy() {
	local to=$remote_dir/$3
	remote "$1" "umask 077 && mkdir -p $remote_dir && cat > $to.part" <"$2" &&
		remote "$1" "chmod $4 $to.part && mv -f $to.part $to" </dev/null
}

# numbers lists the nodes that have a file with this ending.
numbers() {
	local file
	for file in "$dir"/node-*."$1"; do
		file=${file##*/node-}
		[[ ! $file =~ ^([0-9]+)\. ]] || echo "${BASH_REMATCH[1]}"
	done | sort -n
}

find_program() {
	local built
	built=$(dirname -- "${BASH_SOURCE[0]}")/../bin/chorus
	[[ -n $program || ! -x $dir/cluster.program ]] || program=$(readlink "$dir/cluster.program") # that of the last up
	[[ -n $program || ! -x $built ]] || program=$built
	built=$(command -v -- "${program:-chorus}") && [[ -f $built && -x $built ]] ||
		die "cannot run ${program:-chorus}: put chorus on the PATH, or give --chorus PROGRAM"
	program=$(cd -- "$(dirname -- "$built")" && pwd -P)/${built##*/}
}

# lock makes a second up or down wait for the first.
lock() {
	local holder told=
	until ln -s $$ "$dir/cluster.lock" 2>/dev/null; do
		[[ -w $dir && ! -e $dir/cluster.lock ]] || die "cannot make $dir/cluster.lock: give --dir a folder of your own"
		holder=$(readlink "$dir/cluster.lock") || continue
		if [[ $(ps -ww -o args= -p "$holder" 2>/dev/null) != *"${0##*/}"* ]]; then
			[[ $(readlink "$dir/cluster.lock") != "$holder" ]] || rm -f "$dir/cluster.lock"
		elif [[ -z $told ]]; then
			echo "waiting for process $holder, which is changing this cluster" >&2
			told=yes
		fi
		sleep 0.1
	done
	trap 'rm -f "$dir/cluster.lock"' EXIT
}

write_cluster_file() {
	{
		printf 'key: cluster.key\njoin:\n'
		printf '  - "%s"\n' "$@"
	} >"$dir/cluster.yaml.part"
	mv -f "$dir/cluster.yaml.part" "$dir/cluster.yaml"
}

# read_hosts prints a line for each node: where ssh goes, the address to join, and that to bind.
read_hosts() {
	local line host address rest port bind seen=' ' number=0
	local name='[A-Za-z0-9_][A-Za-z0-9._-]*' ipv6='[0-9A-Fa-f]*:[0-9A-Fa-f]*:[0-9A-Fa-f:.]*'
	local destination="^($name@)?($name|$ipv6)\$" endpoint="^($name|\\[$ipv6\\])(:([1-9][0-9]{0,4}))?\$" literal='^([0-9.]+|\[.*|localhost)$'
	while IFS= read -r line || [[ -n $line ]]; do
		number=$((number + 1)) line=${line#$'\xef\xbb\xbf'} line=${line//$'\r'/}
		read -r host address rest <<<"${line%%#*}"
		[[ -n $host ]] || continue
		bind=$address address=${address:-${host#*@}}
		[[ $address != *:*:* || $address == \[* ]] || address=[$address]
		[[ -z $rest && $host =~ $destination && $address =~ $endpoint ]] ||
			die "$1, line $number: write [USER@]HOST, and then perhaps ADDRESS[:PORT]; a port for ssh goes in ~/.ssh/config"
		address=${BASH_REMATCH[1]} port=${BASH_REMATCH[3]:-7946}
		while [[ $seen == *" $host=$address:$port "* ]]; do port=$((port + 3)); done
		[[ $seen != *"=$address:$port "* ]] || die "$1, line $number: $address:$port is another line's already: give this node another port"
		seen="$seen$host=$address:$port "
		# A host's own name often means loopback there, so a name is bound only if it was asked for.
		if [[ -n $bind || $address =~ $literal ]]; then bind=$address; else bind=0.0.0.0; fi
		echo "$host $address:$port $bind:$port"
	done <"$1"
	[[ $seen != ' ' ]] || die "$1 names no host"
}

up_here() {
	local i cores threads peers=()
	[[ ! -f $dir/cluster.hosts ]] || die "$dir is for a cluster over ssh: give another --dir"
	cores=$(nproc 2>/dev/null || getconf _NPROCESSORS_ONLN)
	address_of() { sed -n 's/.* is up at \([^ ]*\): .*/\1/p' "$dir/node-$1.log" | tail -n 1; }
	for i in $(numbers pid); do
		if node_pid "$dir" "$i" >/dev/null; then peers+=("$(address_of "$i")"); fi
	done
	for ((i = 1; i <= count; i++)); do
		started+=("node-$i")
		! node_pid "$dir" "$i" >/dev/null || continue
		threads=$((cores / count + (i <= cores % count)))
		on_host start_node "$i" "$program" --bind 127.0.0.1:0 --threads $((threads > 0 ? threads : 1)) \
			${peers[@]+"${peers[@]/#/--join=}"} ${node_flags[@]+"${node_flags[@]}"} >/dev/null
		peers+=("$(address_of "$i")")
		write_cluster_file "${peers[@]}"
	done
	write_cluster_file "${peers[@]}"
}

up_over_ssh() {
	local host address bind copied i pid peers=()
	[[ -f $dir/cluster.hosts || -z $(numbers pid) ]] || die "$dir has nodes on this machine: run down first, or give another --dir"
	: >>"$dir/cluster.hosts"
	while read -r _ address _; do peers+=("$address"); done <<<"$hosts"
	write_cluster_file "${peers[@]}"
	# A name for each build, since hosts may share a home, where a running program must not be replaced.
	copied=chorus-$(cksum <"$program" | tr -cs 0-9 - | sed 's/-$//')
	while read -r host address bind; do
		grep -qxF "$host $address" "$dir/cluster.hosts" || echo "$host $address" >>"$dir/cluster.hosts"
		i=$(grep -nxF "$host $address" "$dir/cluster.hosts" | cut -d: -f1)
		started+=("node-$i")
		copy "$host" "$dir/cluster.key" cluster.key 600 || die "cannot copy the key to $host: ssh must reach it with no prompt"
		remote "$host" "test -x $remote_dir/$copied" </dev/null || copy "$host" "$program" "$copied" 700 || die "cannot copy the program to $host"
		pid=$(on_host start_node "$i" "$remote_dir/$copied" --bind "$bind" "${peers[@]/#/--join=}" ${node_flags[@]+"${node_flags[@]}"}) ||
			die "that was on $host; any nodes before it are still running"
		echo "${pid##*$'\n'}" >"$dir/node-$i.pid" # after whatever the login shell printed
	done <<<"$hosts"
}

list_nodes() { "$program" admin nodes --cluster "$dir/cluster.yaml"; }

# await_nodes returns once all that were started answer, and each sees just those that do.
await_nodes() {
	local table deadline=$((SECONDS + 60))
	until table=$(list_nodes 2>&1) && awk -v names="${started[*]}" '
		NR > 1 { answered[$1]; sees[NR] = $3 }
		END {
			for (i = split(names, name); i > 0; i--) if (!(name[i] in answered)) exit 1
			for (row in sees) if (sees[row] != NR - 1) exit 1
		}' <<<"$table"; do
		((SECONDS < deadline)) || die "after a minute the nodes do not all see each other: check cluster.sh logs, and that each node's three ports are open"$'\n'"$table"
		sleep 0.2
	done
	echo "$table"
}

up() {
	local hosts='' started=()
	if [[ -n $hosts_file && -z $count ]]; then
		[[ -r $hosts_file && ! -d $hosts_file ]] || die "cannot read $hosts_file"
		hosts=$(read_hosts "$hosts_file")
	elif [[ -n $hosts_file || ! $count =~ ^[1-9][0-9]{0,2}$ ]]; then
		die "up takes a number of nodes from 1 to 999, or else --hosts FILE"
	fi
	[[ " ${node_flags[*]-}" != *" --nats"* ]] || die "this script is for the embedded NATS: start nodes that use another with chorus node"
	find_program
	mkdir -p -- "$dir"
	open_dir
	lock
	[[ -e $dir/cluster.key ]] || "$program" node new-key "$dir/cluster.key"
	ln -sfn "$program" "$dir/cluster.program"
	if [[ -z $hosts ]]; then
		up_here
	else
		[[ -s $dir/cluster.id ]] || od -An -N6 -tx1 /dev/urandom | tr -d ' \n' >"$dir/cluster.id"
		open_dir
		up_over_ssh
	fi
	await_nodes
	printf 'the cluster is up: give commands --cluster %q\n' "$dir/cluster.yaml" >&2
}

status() {
	local i pid failed=0
	open_dir
	[[ -n $(numbers pid) ]] || die "no node is running"
	for i in $(numbers pid); do
		if pid=$(on_host node_pid "$i"); then
			echo "node-$i is running as process $pid"
		else
			echo "node-$i is dead or out of reach: up starts it again"
			failed=1
		fi
	done
	find_program
	list_nodes
	return $failed
}

logs() {
	local i all failed=0
	open_dir
	if [[ -f $dir/cluster.hosts ]]; then all=$(awk '{ print NR }' "$dir/cluster.hosts"); else all=$(numbers log); fi
	[[ -z $count || ($count =~ ^[0-9]+$ && $'\n'$all$'\n' == *$'\n'$count$'\n'*) ]] || die "$dir has no node $count"
	for i in ${count:-$all}; do
		on_host node_log "$i" | sed "s/^/node-$i: /" || failed=1
	done
	return $failed
}

# down signals all nodes at once, so that the run is saved once and not moved from node to node.
down() {
	local i
	open_dir
	lock
	for i in $(numbers pid); do
		{ on_host stop_node "$i" && rm -f "$dir/node-$i.pid"; } &
	done
	wait
	[[ -z $(numbers pid) ]] || die "some nodes may still run: try again, or remove $dir/node-I.pid of a host that is gone for good"
}

open_dir() {
	[[ -d $dir ]] || die "there is no cluster in $dir: give the --dir that up had"
	dir=$(cd -- "$dir" && pwd -P)
	[[ ! -s $dir/cluster.id ]] || remote_dir=.chorus/$(tr -cd 0-9a-f <"$dir/cluster.id")
}

action='' count='' dir=${HOME:-.}/.chorus/cluster hosts_file='' program='' remote_dir='' node_flags=()
while (($#)); do
	case $1 in
	--dir=* | --hosts=* | --chorus=*) set -- "${1%%=*}" "${1#*=}" "${@:2}" ;;
	--dir | --hosts | --chorus)
		[[ -n ${2-} ]] || die "$1 needs a value"
		case $1 in --dir) dir=$2 ;; --hosts) hosts_file=$2 ;; --chorus) program=$2 ;; esac
		shift 2
		;;
	-h | --help | help) usage && exit ;;
	--) node_flags=("${@:2}") && break ;;
	-*) die "unknown option $1: flags for the nodes go after --" ;;
	*)
		if [[ -z $action ]]; then action=$1; elif [[ -z $count && ($action == up || $action == logs) ]]; then count=$1; else die "unexpected $1: --help shows the usage"; fi
		shift
		;;
	esac
done
case $action in
up) up ;;
status) status ;;
logs) logs ;;
down) down ;;
*) usage >&2 && exit 1 ;;
esac
