# 8 synthetic jobs for nodes with burst buffers.
jobs:
  - {type: rigid, submit_time: 0, num_nodes: 4,
     application_model: staged_output.yaml, arguments: {steps: 9, work: 1.2e+14, output: 8.0e+10}}
  - {type: rigid, submit_time: 7, num_nodes: 4,
     application_model: staged_output.yaml, arguments: {steps: 12, work: 1.2e+14, output: 8.0e+10}}
  - {type: rigid, submit_time: 33, num_nodes: 4,
     application_model: staged_output.yaml, arguments: {steps: 8, work: 1.2e+14, output: 8.0e+10}}
  - {type: rigid, submit_time: 111, num_nodes: 4,
     application_model: staged_output.yaml, arguments: {steps: 14, work: 1.2e+14, output: 8.0e+10}}
  - {type: rigid, submit_time: 202, num_nodes: 16,
     application_model: staged_output.yaml, arguments: {steps: 16, work: 4.8e+14, output: 3.2e+11}}
  - {type: rigid, submit_time: 470, num_nodes: 16,
     application_model: staged_output.yaml, arguments: {steps: 15, work: 4.8e+14, output: 3.2e+11}}
  - {type: rigid, submit_time: 532, num_nodes: 4,
     application_model: staged_output.yaml, arguments: {steps: 8, work: 1.2e+14, output: 8.0e+10}}
  - {type: rigid, submit_time: 572, num_nodes: 8,
     application_model: staged_output.yaml, arguments: {steps: 14, work: 2.4e+14, output: 1.6e+11}}
