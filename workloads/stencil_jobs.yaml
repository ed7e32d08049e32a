# 40 synthetic grid simulations for 64 nodes: malleable, moldable and rigid.
jobs:
  - {type: malleable, submit_time: 0, num_nodes_min: 4, num_nodes_pref: 8, num_nodes_max: 16, walltime: 3000,
     application_model: stencil.yaml, arguments: {checkpoints: 13, work: 2.9e+13, state: 4.5e+10}}
  - {type: rigid, submit_time: 86, num_nodes: 16, walltime: 900,
     application_model: stencil.yaml, arguments: {checkpoints: 5, work: 6.1e+13, state: 4.9e+10}}
  - {type: moldable, submit_time: 122, num_nodes_min: 16, num_nodes_pref: 32, num_nodes_max: 64, walltime: 2700,
     application_model: stencil.yaml, arguments: {checkpoints: 11, work: 1.2e+14, state: 1.2e+11}}
  - {type: moldable, submit_time: 259, num_nodes_min: 4, num_nodes_pref: 8, num_nodes_max: 16, walltime: 1800,
     application_model: stencil.yaml, arguments: {checkpoints: 7, work: 3.1e+13, state: 2.8e+10}}
  - {type: moldable, submit_time: 261, num_nodes_min: 2, num_nodes_pref: 4, num_nodes_max: 8, walltime: 1800,
     application_model: stencil.yaml, arguments: {checkpoints: 6, work: 1.7e+13, state: 8.7e+09}}
  - {type: rigid, submit_time: 465, num_nodes: 8, walltime: 1500,
     application_model: stencil.yaml, arguments: {checkpoints: 11, work: 3.0e+13, state: 3.9e+10}}
  - {type: malleable, submit_time: 807, num_nodes_min: 8, num_nodes_pref: 16, num_nodes_max: 32, walltime: 2700,
     application_model: stencil.yaml, arguments: {checkpoints: 13, work: 5.3e+13, state: 8.8e+10}}
  - {type: rigid, submit_time: 820, num_nodes: 8, walltime: 1200,
     application_model: stencil.yaml, arguments: {checkpoints: 11, work: 2.1e+13, state: 4.1e+10}}
  - {type: moldable, submit_time: 1080, num_nodes_min: 8, num_nodes_pref: 16, num_nodes_max: 32, walltime: 3300,
     application_model: stencil.yaml, arguments: {checkpoints: 12, work: 7.2e+13, state: 5.4e+10}}
  - {type: malleable, submit_time: 1198, num_nodes_min: 8, num_nodes_pref: 16, num_nodes_max: 32, walltime: 2100,
     application_model: stencil.yaml, arguments: {checkpoints: 7, work: 7.5e+13, state: 8.7e+10}}
  - {type: malleable, submit_time: 1833, num_nodes_min: 16, num_nodes_pref: 32, num_nodes_max: 64, walltime: 1500,
     application_model: stencil.yaml, arguments: {checkpoints: 6, work: 1.3e+14, state: 1.9e+11}}
  - {type: malleable, submit_time: 2150, num_nodes_min: 8, num_nodes_pref: 16, num_nodes_max: 32, walltime: 1500,
     application_model: stencil.yaml, arguments: {checkpoints: 5, work: 6.6e+13, state: 7.3e+10}}
  - {type: rigid, submit_time: 2747, num_nodes: 8, walltime: 900,
     application_model: stencil.yaml, arguments: {checkpoints: 8, work: 1.9e+13, state: 4.3e+10}}
  - {type: rigid, submit_time: 3366, num_nodes: 4, walltime: 1500,
     application_model: stencil.yaml, arguments: {checkpoints: 9, work: 1.8e+13, state: 2.2e+10}}
  - {type: malleable, submit_time: 3368, num_nodes_min: 8, num_nodes_pref: 16, num_nodes_max: 32, walltime: 3000,
     application_model: stencil.yaml, arguments: {checkpoints: 10, work: 7.4e+13, state: 7.1e+10}}
  - {type: malleable, submit_time: 3561, num_nodes_min: 8, num_nodes_pref: 16, num_nodes_max: 32, walltime: 2700,
     application_model: stencil.yaml, arguments: {checkpoints: 13, work: 4.8e+13, state: 6.4e+10}}
  - {type: moldable, submit_time: 4439, num_nodes_min: 4, num_nodes_pref: 8, num_nodes_max: 16, walltime: 600,
     application_model: stencil.yaml, arguments: {checkpoints: 4, work: 1.8e+13, state: 3.3e+10}}
  - {type: malleable, submit_time: 4840, num_nodes_min: 8, num_nodes_pref: 16, num_nodes_max: 32, walltime: 2100,
     application_model: stencil.yaml, arguments: {checkpoints: 8, work: 6.1e+13, state: 7.6e+10}}
  - {type: malleable, submit_time: 5367, num_nodes_min: 4, num_nodes_pref: 8, num_nodes_max: 16, walltime: 1800,
     application_model: stencil.yaml, arguments: {checkpoints: 9, work: 2.5e+13, state: 4.5e+10}}
  - {type: moldable, submit_time: 5431, num_nodes_min: 8, num_nodes_pref: 16, num_nodes_max: 32, walltime: 2400,
     application_model: stencil.yaml, arguments: {checkpoints: 12, work: 5.1e+13, state: 7.6e+10}}
  - {type: malleable, submit_time: 5445, num_nodes_min: 8, num_nodes_pref: 16, num_nodes_max: 32, walltime: 1800,
     application_model: stencil.yaml, arguments: {checkpoints: 8, work: 5.3e+13, state: 9.2e+10}}
  - {type: malleable, submit_time: 5522, num_nodes_min: 4, num_nodes_pref: 8, num_nodes_max: 16, walltime: 2400,
     application_model: stencil.yaml, arguments: {checkpoints: 12, work: 2.3e+13, state: 1.6e+10}}
  - {type: moldable, submit_time: 5594, num_nodes_min: 8, num_nodes_pref: 16, num_nodes_max: 32, walltime: 1500,
     application_model: stencil.yaml, arguments: {checkpoints: 9, work: 3.3e+13, state: 7.0e+10}}
  - {type: malleable, submit_time: 5613, num_nodes_min: 16, num_nodes_pref: 32, num_nodes_max: 64, walltime: 2700,
     application_model: stencil.yaml, arguments: {checkpoints: 14, work: 9.6e+13, state: 1.5e+11}}
  - {type: malleable, submit_time: 5671, num_nodes_min: 16, num_nodes_pref: 32, num_nodes_max: 64, walltime: 2100,
     application_model: stencil.yaml, arguments: {checkpoints: 8, work: 1.3e+14, state: 1.4e+11}}
  - {type: rigid, submit_time: 6089, num_nodes: 4, walltime: 1200,
     application_model: stencil.yaml, arguments: {checkpoints: 9, work: 1.1e+13, state: 1.3e+10}}
  - {type: malleable, submit_time: 6213, num_nodes_min: 4, num_nodes_pref: 8, num_nodes_max: 16, walltime: 1500,
     application_model: stencil.yaml, arguments: {checkpoints: 9, work: 2.0e+13, state: 4.3e+10}}
  - {type: malleable, submit_time: 6254, num_nodes_min: 8, num_nodes_pref: 16, num_nodes_max: 32, walltime: 1500,
     application_model: stencil.yaml, arguments: {checkpoints: 5, work: 6.9e+13, state: 9.4e+10}}
  - {type: malleable, submit_time: 6409, num_nodes_min: 4, num_nodes_pref: 8, num_nodes_max: 16, walltime: 1800,
     application_model: stencil.yaml, arguments: {checkpoints: 8, work: 2.8e+13, state: 2.4e+10}}
  - {type: malleable, submit_time: 6437, num_nodes_min: 8, num_nodes_pref: 16, num_nodes_max: 32, walltime: 3600,
     application_model: stencil.yaml, arguments: {checkpoints: 14, work: 6.6e+13, state: 7.0e+10}}
  - {type: malleable, submit_time: 6839, num_nodes_min: 16, num_nodes_pref: 32, num_nodes_max: 64, walltime: 1500,
     application_model: stencil.yaml, arguments: {checkpoints: 7, work: 1.1e+14, state: 7.4e+10}}
  - {type: malleable, submit_time: 7021, num_nodes_min: 4, num_nodes_pref: 8, num_nodes_max: 16, walltime: 2700,
     application_model: stencil.yaml, arguments: {checkpoints: 13, work: 2.7e+13, state: 4.1e+10}}
  - {type: moldable, submit_time: 7025, num_nodes_min: 4, num_nodes_pref: 8, num_nodes_max: 16, walltime: 2400,
     application_model: stencil.yaml, arguments: {checkpoints: 9, work: 3.5e+13, state: 2.2e+10}}
  - {type: malleable, submit_time: 7069, num_nodes_min: 16, num_nodes_pref: 32, num_nodes_max: 64, walltime: 1500,
     application_model: stencil.yaml, arguments: {checkpoints: 5, work: 1.4e+14, state: 1.4e+11}}
  - {type: rigid, submit_time: 7142, num_nodes: 16, walltime: 1200,
     application_model: stencil.yaml, arguments: {checkpoints: 8, work: 5.4e+13, state: 5.1e+10}}
  - {type: malleable, submit_time: 7255, num_nodes_min: 2, num_nodes_pref: 4, num_nodes_max: 8, walltime: 1800,
     application_model: stencil.yaml, arguments: {checkpoints: 10, work: 9.9e+12, state: 1.6e+10}}
  - {type: malleable, submit_time: 7496, num_nodes_min: 8, num_nodes_pref: 16, num_nodes_max: 32, walltime: 2700,
     application_model: stencil.yaml, arguments: {checkpoints: 12, work: 5.3e+13, state: 3.4e+10}}
  - {type: moldable, submit_time: 7578, num_nodes_min: 16, num_nodes_pref: 32, num_nodes_max: 64, walltime: 3600,
     application_model: stencil.yaml, arguments: {checkpoints: 12, work: 1.6e+14, state: 1.1e+11}}
  - {type: malleable, submit_time: 7612, num_nodes_min: 2, num_nodes_pref: 4, num_nodes_max: 8, walltime: 3900,
     application_model: stencil.yaml, arguments: {checkpoints: 13, work: 2.0e+13, state: 2.1e+10}}
  - {type: rigid, submit_time: 7618, num_nodes: 32, walltime: 2100,
     application_model: stencil.yaml, arguments: {checkpoints: 12, work: 1.5e+14, state: 1.4e+11}}
