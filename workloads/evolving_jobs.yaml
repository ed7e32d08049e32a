# 8 synthetic jobs that ask for nodes as they run.
jobs:
  - {type: evolving, submit_time: 0, num_nodes_min: 2, num_nodes_pref: 2, num_nodes_max: 12,
     application_model: refining_mesh.yaml, arguments: {steps: 40, work: 2.0e+13}}
  - {type: evolving, submit_time: 4, num_nodes_min: 4, num_nodes_pref: 4, num_nodes_max: 24,
     application_model: refining_mesh.yaml, arguments: {steps: 40, work: 2.0e+13}}
  - {type: evolving, submit_time: 10, num_nodes_min: 2, num_nodes_pref: 2, num_nodes_max: 12,
     application_model: refining_mesh.yaml, arguments: {steps: 30, work: 2.0e+13}}
  - {type: evolving, submit_time: 30, num_nodes_min: 4, num_nodes_pref: 4, num_nodes_max: 24,
     application_model: refining_mesh.yaml, arguments: {steps: 30, work: 2.0e+13}}
  - {type: evolving, submit_time: 40, num_nodes_min: 4, num_nodes_pref: 4, num_nodes_max: 24,
     application_model: refining_mesh.yaml, arguments: {steps: 40, work: 2.0e+13}}
  - {type: evolving, submit_time: 100, num_nodes_min: 2, num_nodes_pref: 2, num_nodes_max: 12,
     application_model: refining_mesh.yaml, arguments: {steps: 40, work: 2.0e+13}}
  - {type: evolving, submit_time: 109, num_nodes_min: 2, num_nodes_pref: 2, num_nodes_max: 12,
     application_model: refining_mesh.yaml, arguments: {steps: 50, work: 2.0e+13}}
  - {type: evolving, submit_time: 174, num_nodes_min: 4, num_nodes_pref: 4, num_nodes_max: 24,
     application_model: refining_mesh.yaml, arguments: {steps: 30, work: 2.0e+13}}
