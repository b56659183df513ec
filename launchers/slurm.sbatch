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

# 75: the ranks saved and stopped on a signal, and the same command goes on.
if [ "$status" -eq 75 ]; then
    scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
