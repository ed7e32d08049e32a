# 12 synthetic training jobs for nodes with 4 GPUs. training.yaml explains the arguments.
network: &network
  batches: 2000
  batch_size: 100
  training_bytes: 1.8e+10
  validation_bytes: 2.0e+9
  link_ratio: 4
  update_flops: 1.0e+11
  host_contention: 0.05
  jitter: 0.02
  overlap: 0.6
  local_bytes: 6.0e+8
  link_contention: 0.2
  connections: 1
  latency: 0.002
job: &job
  type: malleable
  num_nodes_min: 1
  num_gpus_per_node_min: 4
  num_gpus_per_node_max: 4
  application_model: training.yaml
jobs:
  - {<<: *job, submit_time: 0, num_nodes_pref: 4, num_nodes_max: 8,
     arguments: {<<: *network, epochs: 28, sample_flops: 8.1e+10, gradient_bytes: 3.3e+08}}
  - {<<: *job, submit_time: 58, num_nodes_pref: 8, num_nodes_max: 16,
     arguments: {<<: *network, epochs: 24, sample_flops: 5.8e+10, gradient_bytes: 2.1e+08}}
  - {<<: *job, submit_time: 105, num_nodes_pref: 8, num_nodes_max: 16,
     arguments: {<<: *network, epochs: 10, sample_flops: 8.4e+10, gradient_bytes: 2.2e+08}}
  - {<<: *job, submit_time: 292, num_nodes_pref: 2, num_nodes_max: 4,
     arguments: {<<: *network, epochs: 24, sample_flops: 4.6e+10, gradient_bytes: 3.4e+08}}
  - {<<: *job, submit_time: 470, num_nodes_pref: 2, num_nodes_max: 4,
     arguments: {<<: *network, epochs: 20, sample_flops: 3.2e+10, gradient_bytes: 1.1e+08}}
  - {<<: *job, submit_time: 625, num_nodes_pref: 8, num_nodes_max: 16,
     arguments: {<<: *network, epochs: 16, sample_flops: 8.8e+10, gradient_bytes: 3.2e+08}}
  - {<<: *job, submit_time: 774, num_nodes_pref: 8, num_nodes_max: 16,
     arguments: {<<: *network, epochs: 25, sample_flops: 6.3e+10, gradient_bytes: 2.0e+08}}
  - {<<: *job, submit_time: 999, num_nodes_pref: 8, num_nodes_max: 16,
     arguments: {<<: *network, epochs: 19, sample_flops: 8.6e+10, gradient_bytes: 2.2e+08}}
  - {<<: *job, submit_time: 1495, num_nodes_pref: 2, num_nodes_max: 4,
     arguments: {<<: *network, epochs: 15, sample_flops: 6.8e+10, gradient_bytes: 3.2e+08}}
  - {<<: *job, submit_time: 1565, num_nodes_pref: 4, num_nodes_max: 8,
     arguments: {<<: *network, epochs: 26, sample_flops: 8.6e+10, gradient_bytes: 2.3e+08}}
  - {<<: *job, submit_time: 1919, num_nodes_pref: 4, num_nodes_max: 8,
     arguments: {<<: *network, epochs: 19, sample_flops: 4.7e+10, gradient_bytes: 3.9e+08}}
  - {<<: *job, submit_time: 2057, num_nodes_pref: 8, num_nodes_max: 16,
     arguments: {<<: *network, epochs: 28, sample_flops: 8.1e+10, gradient_bytes: 2.4e+08}}
