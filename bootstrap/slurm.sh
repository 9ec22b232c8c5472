#!/usr/bin/env bash
# Trains on the hosts of a Slurm job, for as many wall limits as the run takes:
#
#   sbatch --nodes 4 --time 24:00:00 bootstrap/slurm.sh DATA RUN [FLAGS OF chorus train]
#
# The program is that of CHORUS, on the PATH, or in bin/ where sbatch was run. CHORUS_PORT is the
# first of a node's three ports. All hosts must see the program, DATA and RUN under the same paths.
#SBATCH --job-name=chorus
#SBATCH --ntasks-per-node=1
#SBATCH --exclusive
#SBATCH --mem=0
#SBATCH --no-kill
#SBATCH --signal=B:USR1@600
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

die() {
	printf 'slurm.sh: %s\n' "$*" >&2
	exit 1
}

[[ $# -ge 2 && $2 != -* && -n ${SLURM_JOB_ID-} ]] || die "usage: sbatch --nodes N --time LIMIT slurm.sh DATA RUN [FLAGS OF chorus train]"
data=$1 run=${2%/} port=${CHORUS_PORT:-7946}
shift 2
# Slurm runs a copy of this script, so the script's own folder says nothing.
[[ -n ${CHORUS-} ]] || command -v chorus >/dev/null || CHORUS=${SLURM_SUBMIT_DIR:-$PWD}/bin/chorus
chorus=$(command -v -- "${CHORUS:-chorus}") || die "cannot run ${CHORUS:-chorus}: set CHORUS to the program's path"

warned=
trap 'warned=yes' USR1

# Each start has a key and a cluster file of its own, so nothing is left of the last one's hosts.
mkdir -p -- "$(dirname -- "$run")"
folder=$(mktemp -d -- "$run.cluster.XXXXXX")
clean_up() {
	local job
	for job in $(jobs -pr); do kill -TERM "$job" 2>/dev/null || true; done
	wait || true
	rm -rf -- "$folder"
}
trap clean_up EXIT
"$chorus" node new-key "$folder/cluster.key"
export CHORUS_CLUSTER=$folder/cluster.yaml
{
	printf 'key: cluster.key\njoin:\n'
	scontrol show hostnames "$SLURM_JOB_NODELIST" | sed "s/.*/  - \"&:$port\"/"
} >"$CHORUS_CLUSTER"

# The run outlives a node, so the step must too.
srun --ntasks-per-node=1 --cpu-bind=none --no-kill --kill-on-bad-exit=0 --wait=0 --label "$chorus" node --bind "0.0.0.0:$port" &
nodes=$!
until table=$("$chorus" admin nodes 2>&1) && (($(wc -l <<<"$table") > SLURM_JOB_NUM_NODES)); do
	kill -0 "$nodes" 2>/dev/null || die "the nodes did not start"
	((SECONDS < 300)) || die "after five minutes not all $SLURM_JOB_NUM_NODES nodes answer: check that ports $port to $((port + 2)) are open"$'\n'"$table"
	sleep 0.5
done

"$chorus" train "$data" -o "$run" --wait-nodes "$SLURM_JOB_NUM_NODES" "$@" &
training=$!
while [[ -z $warned ]] && kill -0 "$training" 2>/dev/null; do sleep 0.5; done
if [[ -n $warned ]]; then
	echo "slurm.sh: the wall limit is near, so the run is saved" >&2
	"$chorus" admin stop || kill -TERM "$training" 2>/dev/null || true # with no run yet, it is still preparing
fi
status=0
wait "$training" || status=$?

# 75 and 143 mean unfinished. A run that failed, or that someone stopped, is not requeued.
if [[ -n $warned && ($status == 75 || $status == 143) ]]; then
	clean_up
	scontrol requeue "$SLURM_JOB_ID"
else
	exit "$status"
fi
