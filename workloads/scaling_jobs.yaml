# 12 synthetic jobs with equal bounds. Every other one scales poorly.
jobs:
  - {type: malleable, submit_time: 0, num_nodes_min: 2, num_nodes_pref: 8, num_nodes_max: 64,
     application_model: amdahl.yaml, arguments: {steps: 232, work: 2.0e+14, serial: 0.002}}
  - {type: malleable, submit_time: 1181, num_nodes_min: 2, num_nodes_pref: 8, num_nodes_max: 64,
     application_model: amdahl.yaml, arguments: {steps: 251, work: 1.0e+13, serial: 0.5}}
  - {type: malleable, submit_time: 1601, num_nodes_min: 2, num_nodes_pref: 8, num_nodes_max: 64,
     application_model: amdahl.yaml, arguments: {steps: 168, work: 2.0e+14, serial: 0.002}}
  - {type: malleable, submit_time: 2289, num_nodes_min: 2, num_nodes_pref: 8, num_nodes_max: 64,
     application_model: amdahl.yaml, arguments: {steps: 174, work: 1.0e+13, serial: 0.5}}
  - {type: malleable, submit_time: 2471, num_nodes_min: 2, num_nodes_pref: 8, num_nodes_max: 64,
     application_model: amdahl.yaml, arguments: {steps: 164, work: 2.0e+14, serial: 0.002}}
  - {type: malleable, submit_time: 3432, num_nodes_min: 2, num_nodes_pref: 8, num_nodes_max: 64,
     application_model: amdahl.yaml, arguments: {steps: 204, work: 1.0e+13, serial: 0.5}}
  - {type: malleable, submit_time: 3447, num_nodes_min: 2, num_nodes_pref: 8, num_nodes_max: 64,
     application_model: amdahl.yaml, arguments: {steps: 261, work: 2.0e+14, serial: 0.002}}
  - {type: malleable, submit_time: 3663, num_nodes_min: 2, num_nodes_pref: 8, num_nodes_max: 64,
     application_model: amdahl.yaml, arguments: {steps: 211, work: 1.0e+13, serial: 0.5}}
  - {type: malleable, submit_time: 3701, num_nodes_min: 2, num_nodes_pref: 8, num_nodes_max: 64,
     application_model: amdahl.yaml, arguments: {steps: 258, work: 2.0e+14, serial: 0.002}}
  - {type: malleable, submit_time: 3725, num_nodes_min: 2, num_nodes_pref: 8, num_nodes_max: 64,
     application_model: amdahl.yaml, arguments: {steps: 294, work: 1.0e+13, serial: 0.5}}
  - {type: malleable, submit_time: 3777, num_nodes_min: 2, num_nodes_pref: 8, num_nodes_max: 64,
     application_model: amdahl.yaml, arguments: {steps: 207, work: 2.0e+14, serial: 0.002}}
  - {type: malleable, submit_time: 4175, num_nodes_min: 2, num_nodes_pref: 8, num_nodes_max: 64,
     application_model: amdahl.yaml, arguments: {steps: 299, work: 1.0e+13, serial: 0.5}}
