# 12 synthetic jobs with equal bounds. Every other one scales poorly.
jobs:
  - {type: malleable, submit_time: 0, num_nodes_min: 2, num_nodes_pref: 8, num_nodes_max: 32,
     application_model: amdahl.yaml, arguments: {steps: 232, work: 5.0e+13, serial: 0.002}}
  - {type: malleable, submit_time: 886, num_nodes_min: 2, num_nodes_pref: 8, num_nodes_max: 32,
     application_model: amdahl.yaml, arguments: {steps: 251, work: 5.0e+13, serial: 0.3}}
  - {type: malleable, submit_time: 1201, num_nodes_min: 2, num_nodes_pref: 8, num_nodes_max: 32,
     application_model: amdahl.yaml, arguments: {steps: 168, work: 5.0e+13, serial: 0.002}}
  - {type: malleable, submit_time: 1717, num_nodes_min: 2, num_nodes_pref: 8, num_nodes_max: 32,
     application_model: amdahl.yaml, arguments: {steps: 174, work: 5.0e+13, serial: 0.3}}
  - {type: malleable, submit_time: 1853, num_nodes_min: 2, num_nodes_pref: 8, num_nodes_max: 32,
     application_model: amdahl.yaml, arguments: {steps: 164, work: 5.0e+13, serial: 0.002}}
  - {type: malleable, submit_time: 2574, num_nodes_min: 2, num_nodes_pref: 8, num_nodes_max: 32,
     application_model: amdahl.yaml, arguments: {steps: 204, work: 5.0e+13, serial: 0.3}}
  - {type: malleable, submit_time: 2585, num_nodes_min: 2, num_nodes_pref: 8, num_nodes_max: 32,
     application_model: amdahl.yaml, arguments: {steps: 261, work: 5.0e+13, serial: 0.002}}
  - {type: malleable, submit_time: 2747, num_nodes_min: 2, num_nodes_pref: 8, num_nodes_max: 32,
     application_model: amdahl.yaml, arguments: {steps: 211, work: 5.0e+13, serial: 0.3}}
  - {type: malleable, submit_time: 2775, num_nodes_min: 2, num_nodes_pref: 8, num_nodes_max: 32,
     application_model: amdahl.yaml, arguments: {steps: 258, work: 5.0e+13, serial: 0.002}}
  - {type: malleable, submit_time: 2793, num_nodes_min: 2, num_nodes_pref: 8, num_nodes_max: 32,
     application_model: amdahl.yaml, arguments: {steps: 294, work: 5.0e+13, serial: 0.3}}
  - {type: malleable, submit_time: 2832, num_nodes_min: 2, num_nodes_pref: 8, num_nodes_max: 32,
     application_model: amdahl.yaml, arguments: {steps: 207, work: 5.0e+13, serial: 0.002}}
  - {type: malleable, submit_time: 3130, num_nodes_min: 2, num_nodes_pref: 8, num_nodes_max: 32,
     application_model: amdahl.yaml, arguments: {steps: 299, work: 5.0e+13, serial: 0.3}}
