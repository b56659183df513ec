#!/bin/bash
# sbatch launchers/slurm.sbatch --recipe bob-large data.shards=/shared/shards run.dir=/shared/run
#SBATCH --job-name=edu-dist
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=8
#SBATCH --gpus-per-node=8
#SBATCH --cpus-per-task=8
#SBATCH --time=24:00:00
#SBATCH --signal=USR1@600
#SBATCH --requeue
#SBATCH --open-mode=append

MASTER_ADDR=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)
export MASTER_ADDR MASTER_PORT=$((20000 + SLURM_JOB_ID % 10000))

# Pre-emption signals this script too. It must outlive the ranks while they save.
trap : TERM USR1
srun python launchers/train.py "$@"
status=$?

job=$(scontrol show job "$SLURM_JOB_ID") || exit "$status"
field() {
    grep -oP "(^|\s)$1=\K\S+" <<< "$job" | head -n 1
}

# `scancel` sends the same signal as pre-emption and the time limit, so only Slurm can tell them apart.
should_requeue() {
    [ "$(field Restarts)" -gt "${SLURM_RESTART_COUNT:-0}" ] && return 1  # Slurm has requeued it already
    [ "$(field JobState)" = RUNNING ] && return 0                        # a warning, or pre-emption's grace time
    [ "$(field Reason)" = TimeLimit ] && return 0
    [ "$(field PreemptTime)" = "$(field EndTime)" ]                      # pre-empted without a grace time
}

# 75: the ranks saved and stopped on a signal. 143: SIGTERM came before their first step. The same command goes on.
if [[ $status =~ ^(75|143)$ ]] && should_requeue; then
    scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
