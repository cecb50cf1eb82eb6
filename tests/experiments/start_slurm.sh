#!/usr/bin/env bash
# Start a private one-node SLURM cluster in the directory $1. Run as root, in new network and PID namespaces.
set -euo pipefail
directory=$1
PATH=$PATH:/usr/sbin
ip link set lo up
ip addr add 127.0.0.2/8 dev lo # name resolution fails without a second address

cat >"$directory/slurm.conf" <<CONF
ClusterName=local
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$directory/munge.sock,cred_expire=5
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
StateSaveLocation=$directory/state
SlurmdSpoolDir=$directory/spool
SlurmctldPidFile=$directory/slurmctld.pid
SlurmdPidFile=$directory/slurmd.pid
SlurmctldLogFile=$directory/slurmctld.log
SlurmdLogFile=$directory/slurmd.log
ProctrackType=proctrack/pgid
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
KillWait=20
MinJobAge=3600
MaxArraySize=3
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
NodeName=localhost NodeAddr=127.0.0.1 CPUs=4 RealMemory=64000
PartitionName=main Nodes=ALL Default=YES GraceTime=600
PartitionName=urgent Nodes=ALL PriorityTier=2
PartitionName=other Nodes=ALL
SchedulerParameters=batch_sched_delay=0,sched_interval=1
CONF
export SLURM_CONF=$directory/slurm.conf
mkdir "$directory/state" "$directory/spool"
mungekey -c -k "$directory/munge.key"
munged -f --key-file="$directory/munge.key" --socket="$directory/munge.sock" --pid-file="$directory/munged.pid" \
    --log-file="$directory/munged.log" --seed-file="$directory/munged.seed"
slurmctld -c
slurmd -N localhost
until [[ $(sinfo -hp main -o %t) == idle ]]; do sleep 0.2; done
echo ready
read -r # when the caller closes stdin, this exits and the kernel kills every process in the namespace
