#!/bin/bash
# Process 1 of a private Slurm cluster; see slurm_cluster.py. $1 is a folder with its files.
# When its input closes it ends, and the kernel ends every other process of the namespace.
set -euo pipefail
[ $$ = 1 ] # what follows must not touch the machine's own /etc and /var
cd "$1"    # stays readable even if it lies under a folder that is covered below

await() {
  for _ in $(seq 600); do
    "$@" >/dev/null 2>&1 && return
    sleep 0.1
  done
  echo "gave up waiting for: $*"
  tail -n 5 /var/log/slurm/*.log
  exit 1
}

mount -t tmpfs -o mode=755 tmpfs /run
mount -t tmpfs -o mode=755 tmpfs /var
mkdir -p /run/{etc,etc-work,munge,mysqld} /var/{tmp,jobs,log/slurm,spool/slurm/ctld}
mount -t overlay -o lowerdir=/etc,upperdir=/run/etc,workdir=/run/etc-work overlay /etc
mount -t tmpfs -o mode=755 tmpfs /etc/slurm
ln -s /run /var/run
chmod 1777 /var/tmp /var/jobs
echo isolated

hostname ctl
ip link set lo up
ip address add 127.0.0.2/8 dev lo # names resolve only if there is a second address
echo "127.0.0.1 localhost ctl" >/run/hosts
mount --bind /run/hosts /etc/hosts
cat passwd >>/etc/passwd
cat group >>/etc/group
cp -r etc/. /etc/slurm
chmod -R a+rX /etc/slurm
chmod 600 /etc/slurm/slurmdbd.conf
install -m 755 job.sh suspend.sh resume.sh /var/jobs
for number in 0 1 2 3 4 5 6 7; do mknod /var/gpu$number c 1 3; done

mungekey --create --keyfile /run/munge.key
munged --force --key-file /run/munge.key --log-file /var/log/munge.log --seed-file /run/munge.seed
database=(--no-defaults --user=root --datadir=/var/db --tmpdir=/var/tmp
  --innodb-log-file-size=8M --innodb-buffer-pool-size=32M)
mariadb-install-db "${database[@]}" --skip-test-db >/var/log/slurm/database.log 2>&1
mariadbd "${database[@]}" --skip-networking >>/var/log/slurm/database.log 2>&1 &
await mariadb-admin --no-defaults ping
slurmdbd -D >/dev/null 2>&1 &
await grep -q "slurmdbd version" /var/log/slurm/dbd.log
await sacctmgr show cluster
while read -r -a words; do
  sacctmgr --immediate "${words[@]}" </dev/null
done <sacctmgr

slurmctld -D >/dev/null 2>&1 &
await grep -q "Running as primary" /var/log/slurm/ctld.log
for node in $(sinfo --noheader --Node --format=%N | sort -u); do
  slurmd -D -N "$node" >/dev/null 2>&1 &
done
all_idle() { [ "$(sinfo --noheader --format=%t | sort -u)" = idle ]; }
await all_idle
echo ready
read -r || true
