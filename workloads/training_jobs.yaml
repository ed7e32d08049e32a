# 12 synthetic training jobs for nodes with 4 GPUs.
jobs:
  - {type: malleable, submit_time: 0, num_nodes_min: 1, num_nodes_pref: 4, num_nodes_max: 8,
     num_gpus_per_node_min: 4, num_gpus_per_node_max: 4,
     application_model: training.yaml, arguments: {epochs: 28, batches: 2000, work: 8.1e+12, weights: 3.3e+08, dataset: 2.0e+10}}
  - {type: malleable, submit_time: 58, num_nodes_min: 1, num_nodes_pref: 8, num_nodes_max: 16,
     num_gpus_per_node_min: 4, num_gpus_per_node_max: 4,
     application_model: training.yaml, arguments: {epochs: 24, batches: 2000, work: 5.8e+12, weights: 2.1e+08, dataset: 2.0e+10}}
  - {type: malleable, submit_time: 105, num_nodes_min: 1, num_nodes_pref: 8, num_nodes_max: 16,
     num_gpus_per_node_min: 4, num_gpus_per_node_max: 4,
     application_model: training.yaml, arguments: {epochs: 10, batches: 2000, work: 8.4e+12, weights: 2.2e+08, dataset: 2.0e+10}}
  - {type: malleable, submit_time: 292, num_nodes_min: 1, num_nodes_pref: 2, num_nodes_max: 4,
     num_gpus_per_node_min: 4, num_gpus_per_node_max: 4,
     application_model: training.yaml, arguments: {epochs: 24, batches: 2000, work: 4.6e+12, weights: 3.4e+08, dataset: 2.0e+10}}
  - {type: malleable, submit_time: 470, num_nodes_min: 1, num_nodes_pref: 2, num_nodes_max: 4,
     num_gpus_per_node_min: 4, num_gpus_per_node_max: 4,
     application_model: training.yaml, arguments: {epochs: 20, batches: 2000, work: 3.2e+12, weights: 1.1e+08, dataset: 2.0e+10}}
  - {type: malleable, submit_time: 625, num_nodes_min: 1, num_nodes_pref: 8, num_nodes_max: 16,
     num_gpus_per_node_min: 4, num_gpus_per_node_max: 4,
     application_model: training.yaml, arguments: {epochs: 16, batches: 2000, work: 8.8e+12, weights: 3.2e+08, dataset: 2.0e+10}}
  - {type: malleable, submit_time: 774, num_nodes_min: 1, num_nodes_pref: 8, num_nodes_max: 16,
     num_gpus_per_node_min: 4, num_gpus_per_node_max: 4,
     application_model: training.yaml, arguments: {epochs: 25, batches: 2000, work: 6.3e+12, weights: 2.0e+08, dataset: 2.0e+10}}
  - {type: malleable, submit_time: 999, num_nodes_min: 1, num_nodes_pref: 8, num_nodes_max: 16,
     num_gpus_per_node_min: 4, num_gpus_per_node_max: 4,
     application_model: training.yaml, arguments: {epochs: 19, batches: 2000, work: 8.6e+12, weights: 2.2e+08, dataset: 2.0e+10}}
  - {type: malleable, submit_time: 1495, num_nodes_min: 1, num_nodes_pref: 2, num_nodes_max: 4,
     num_gpus_per_node_min: 4, num_gpus_per_node_max: 4,
     application_model: training.yaml, arguments: {epochs: 15, batches: 2000, work: 6.8e+12, weights: 3.2e+08, dataset: 2.0e+10}}
  - {type: malleable, submit_time: 1565, num_nodes_min: 1, num_nodes_pref: 4, num_nodes_max: 8,
     num_gpus_per_node_min: 4, num_gpus_per_node_max: 4,
     application_model: training.yaml, arguments: {epochs: 26, batches: 2000, work: 8.6e+12, weights: 2.3e+08, dataset: 2.0e+10}}
  - {type: malleable, submit_time: 1919, num_nodes_min: 1, num_nodes_pref: 4, num_nodes_max: 8,
     num_gpus_per_node_min: 4, num_gpus_per_node_max: 4,
     application_model: training.yaml, arguments: {epochs: 19, batches: 2000, work: 4.7e+12, weights: 3.9e+08, dataset: 2.0e+10}}
  - {type: malleable, submit_time: 2057, num_nodes_min: 1, num_nodes_pref: 8, num_nodes_max: 16,
     num_gpus_per_node_min: 4, num_gpus_per_node_max: 4,
     application_model: training.yaml, arguments: {epochs: 28, batches: 2000, work: 8.1e+12, weights: 2.4e+08, dataset: 2.0e+10}}
