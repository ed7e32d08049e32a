# Checkpointing jobs on a fat tree and a dragonfly that reach the file system through four I/O nodes.
# What does io_aware gain, and what would a slower file system cost?

title: A file system behind I/O nodes
jobs: ../../workloads/checkpoint_jobs.yaml
settings:
  pfs_read_links: [PFS_read]
  pfs_write_links: [PFS_write]
workload: {jitter: 1}
vary:
  scheduler: [malleable_pref, io_aware]
  platform:
    - ../../platforms/fat_tree_io.xml
    - ../../platforms/dragonfly_io.xml
  platform.PFS_write.bandwidth: [25GBps, 15GBps]
seeds: 3
baseline: {scheduler: malleable_pref}
