# 8 synthetic jobs that mostly write checkpoints, ahead of 8 that only compute.
jobs:
  - {type: rigid, submit_time: 0, num_nodes: 8,
     application_model: stencil.yaml, arguments: {checkpoints: 5, work: 4.0e+12, state: 1.0e+12}}
  - {type: rigid, submit_time: 0, num_nodes: 8,
     application_model: stencil.yaml, arguments: {checkpoints: 5, work: 4.0e+12, state: 1.0e+12}}
  - {type: rigid, submit_time: 0, num_nodes: 8,
     application_model: stencil.yaml, arguments: {checkpoints: 5, work: 4.0e+12, state: 1.0e+12}}
  - {type: rigid, submit_time: 0, num_nodes: 8,
     application_model: stencil.yaml, arguments: {checkpoints: 5, work: 4.0e+12, state: 1.0e+12}}
  - {type: rigid, submit_time: 0, num_nodes: 8,
     application_model: stencil.yaml, arguments: {checkpoints: 5, work: 4.0e+12, state: 1.0e+12}}
  - {type: rigid, submit_time: 0, num_nodes: 8,
     application_model: stencil.yaml, arguments: {checkpoints: 5, work: 4.0e+12, state: 1.0e+12}}
  - {type: rigid, submit_time: 0, num_nodes: 8,
     application_model: stencil.yaml, arguments: {checkpoints: 5, work: 4.0e+12, state: 1.0e+12}}
  - {type: rigid, submit_time: 0, num_nodes: 8,
     application_model: stencil.yaml, arguments: {checkpoints: 5, work: 4.0e+12, state: 1.0e+12}}
  - {type: rigid, submit_time: 0, num_nodes: 8,
     application_model: amdahl.yaml, arguments: {steps: 38, work: 8.0e+13, serial: 0.01}}
  - {type: rigid, submit_time: 0, num_nodes: 8,
     application_model: amdahl.yaml, arguments: {steps: 22, work: 8.0e+13, serial: 0.01}}
  - {type: rigid, submit_time: 0, num_nodes: 8,
     application_model: amdahl.yaml, arguments: {steps: 35, work: 8.0e+13, serial: 0.01}}
  - {type: rigid, submit_time: 0, num_nodes: 8,
     application_model: amdahl.yaml, arguments: {steps: 28, work: 8.0e+13, serial: 0.01}}
  - {type: rigid, submit_time: 0, num_nodes: 8,
     application_model: amdahl.yaml, arguments: {steps: 21, work: 8.0e+13, serial: 0.01}}
  - {type: rigid, submit_time: 0, num_nodes: 8,
     application_model: amdahl.yaml, arguments: {steps: 20, work: 8.0e+13, serial: 0.01}}
  - {type: rigid, submit_time: 0, num_nodes: 8,
     application_model: amdahl.yaml, arguments: {steps: 24, work: 8.0e+13, serial: 0.01}}
  - {type: rigid, submit_time: 0, num_nodes: 8,
     application_model: amdahl.yaml, arguments: {steps: 38, work: 8.0e+13, serial: 0.01}}
