# 12 synthetic jobs with equal bounds. Every other one scales poorly.
jobs:
  - {type: malleable, submit_time: 0, num_nodes_min: 2, num_nodes_pref: 8, num_nodes_max: 32,
     application_model: amdahl.yaml, arguments: {steps: 232, work: 2.0e+14, serial: 0.002}}
  - {type: malleable, submit_time: 1772, num_nodes_min: 2, num_nodes_pref: 8, num_nodes_max: 32,
     application_model: amdahl.yaml, arguments: {steps: 251, work: 1.0e+13, serial: 0.5}}
  - {type: malleable, submit_time: 2403, num_nodes_min: 2, num_nodes_pref: 8, num_nodes_max: 32,
     application_model: amdahl.yaml, arguments: {steps: 168, work: 2.0e+14, serial: 0.002}}
  - {type: malleable, submit_time: 3436, num_nodes_min: 2, num_nodes_pref: 8, num_nodes_max: 32,
     application_model: amdahl.yaml, arguments: {steps: 174, work: 1.0e+13, serial: 0.5}}
  - {type: malleable, submit_time: 3709, num_nodes_min: 2, num_nodes_pref: 8, num_nodes_max: 32,
     application_model: amdahl.yaml, arguments: {steps: 164, work: 2.0e+14, serial: 0.002}}
  - {type: malleable, submit_time: 5151, num_nodes_min: 2, num_nodes_pref: 8, num_nodes_max: 32,
     application_model: amdahl.yaml, arguments: {steps: 204, work: 1.0e+13, serial: 0.5}}
  - {type: malleable, submit_time: 5173, num_nodes_min: 2, num_nodes_pref: 8, num_nodes_max: 32,
     application_model: amdahl.yaml, arguments: {steps: 261, work: 2.0e+14, serial: 0.002}}
  - {type: malleable, submit_time: 5497, num_nodes_min: 2, num_nodes_pref: 8, num_nodes_max: 32,
     application_model: amdahl.yaml, arguments: {steps: 211, work: 1.0e+13, serial: 0.5}}
  - {type: malleable, submit_time: 5554, num_nodes_min: 2, num_nodes_pref: 8, num_nodes_max: 32,
     application_model: amdahl.yaml, arguments: {steps: 258, work: 2.0e+14, serial: 0.002}}
  - {type: malleable, submit_time: 5590, num_nodes_min: 2, num_nodes_pref: 8, num_nodes_max: 32,
     application_model: amdahl.yaml, arguments: {steps: 294, work: 1.0e+13, serial: 0.5}}
  - {type: malleable, submit_time: 5669, num_nodes_min: 2, num_nodes_pref: 8, num_nodes_max: 32,
     application_model: amdahl.yaml, arguments: {steps: 207, work: 2.0e+14, serial: 0.002}}
  - {type: malleable, submit_time: 6266, num_nodes_min: 2, num_nodes_pref: 8, num_nodes_max: 32,
     application_model: amdahl.yaml, arguments: {steps: 299, work: 1.0e+13, serial: 0.5}}
