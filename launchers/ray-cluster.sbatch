#!/bin/bash
# A Ray cluster on a Slurm allocation, and a sweep on it whose trials span two nodes each:
# sbatch launchers/ray-cluster.sbatch --recipe bob-large --ranks 16 --out /shared/sweep data.shards=/shared/shards
# Ray listens on the nodes' network, and runs whatever is sent to it: use a network that you trust.
#SBATCH --job-name=edu-dist-sweep
#SBATCH --nodes=4
#SBATCH --gpus-per-node=8
#SBATCH --exclusive
#SBATCH --time=24:00:00

export RAY_USAGE_STATS_ENABLED=0
mapfile -t nodes < <(scontrol show hostnames "$SLURM_JOB_NODELIST")
address=${nodes[0]}:6379

srun --nodes=1 --ntasks=1 --nodelist="${nodes[0]}" ray start --head --port=6379 --include-dashboard=false --block &
for node in "${nodes[@]:1}"; do
    srun --nodes=1 --ntasks=1 --nodelist="$node" ray start --address="$address" --block &
done
python launchers/sweep.py --address "$address" "$@"
