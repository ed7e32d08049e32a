"""What ranks work on: CPUs, links, the file system, disks and GPUs."""
