#!/bin/bash
# A Ray cluster on a Slurm allocation, and a sweep on it whose trials span two nodes each:
# sbatch launchers/ray-cluster.sbatch --recipe bob-large --ranks 16 --out /shared/sweep data.shards=/shared/shards
# Ray listens on the nodes' network. A token keeps others out, but its traffic is not encrypted.
#SBATCH --job-name=edu-dist-sweep
#SBATCH --nodes=4
#SBATCH --gpus-per-node=8
#SBATCH --exclusive
#SBATCH --time=24:00:00

set -euo pipefail
RAY_AUTH_TOKEN=$(python -c 'import secrets; print(secrets.token_hex(32))')
export RAY_AUTH_TOKEN RAY_AUTH_MODE=token

on() {
    srun --nodes=1 --ntasks=1 --overlap --nodelist="$1" "${@:2}"
}

mapfile -t nodes < <(scontrol show hostnames "$SLURM_JOB_NODELIST")
# Another node is asked, since on Debian and Ubuntu a node's own name maps to 127.0.1.1.
head=$(on "${nodes[-1]}" getent ahostsv4 "${nodes[0]}" | awk 'NR == 1 { print $1 }')
port=6379

on "${nodes[0]}" python launchers/ray_start.py --head --node-ip-address="$head" --port="$port" --block &
for node in "${nodes[@]:1}"; do
    on "$node" python launchers/ray_start.py --address="$head:$port" --block &
done

# The sweep takes the cluster as it finds it, so every node must have joined, with its GPUs.
python launchers/ray_wait.py "$head:$port" "${#nodes[@]}"
python launchers/sweep.py --address "$head:$port" "$@"
