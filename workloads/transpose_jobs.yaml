# 30 synthetic jobs that each fit under a switch of 8 nodes, and communicate a lot.
jobs:
  - {type: rigid, submit_time: 0, num_nodes: 8,
     application_model: transpose.yaml, arguments: {steps: 72, work: 8.0e+12, grid: 2.0e+10}}
  - {type: rigid, submit_time: 43, num_nodes: 8,
     application_model: transpose.yaml, arguments: {steps: 43, work: 8.0e+12, grid: 2.0e+10}}
  - {type: rigid, submit_time: 101, num_nodes: 4,
     application_model: transpose.yaml, arguments: {steps: 46, work: 4.0e+12, grid: 2.0e+10}}
  - {type: rigid, submit_time: 174, num_nodes: 3,
     application_model: transpose.yaml, arguments: {steps: 87, work: 3.0e+12, grid: 2.0e+10}}
  - {type: rigid, submit_time: 194, num_nodes: 4,
     application_model: transpose.yaml, arguments: {steps: 88, work: 4.0e+12, grid: 2.0e+10}}
  - {type: rigid, submit_time: 219, num_nodes: 8,
     application_model: transpose.yaml, arguments: {steps: 71, work: 8.0e+12, grid: 2.0e+10}}
  - {type: rigid, submit_time: 219, num_nodes: 4,
     application_model: transpose.yaml, arguments: {steps: 92, work: 4.0e+12, grid: 2.0e+10}}
  - {type: rigid, submit_time: 229, num_nodes: 6,
     application_model: transpose.yaml, arguments: {steps: 60, work: 6.0e+12, grid: 2.0e+10}}
  - {type: rigid, submit_time: 274, num_nodes: 3,
     application_model: transpose.yaml, arguments: {steps: 57, work: 3.0e+12, grid: 2.0e+10}}
  - {type: rigid, submit_time: 304, num_nodes: 6,
     application_model: transpose.yaml, arguments: {steps: 56, work: 6.0e+12, grid: 2.0e+10}}
  - {type: rigid, submit_time: 308, num_nodes: 3,
     application_model: transpose.yaml, arguments: {steps: 66, work: 3.0e+12, grid: 2.0e+10}}
  - {type: rigid, submit_time: 355, num_nodes: 4,
     application_model: transpose.yaml, arguments: {steps: 61, work: 4.0e+12, grid: 2.0e+10}}
  - {type: rigid, submit_time: 365, num_nodes: 4,
     application_model: transpose.yaml, arguments: {steps: 109, work: 4.0e+12, grid: 2.0e+10}}
  - {type: rigid, submit_time: 431, num_nodes: 4,
     application_model: transpose.yaml, arguments: {steps: 63, work: 4.0e+12, grid: 2.0e+10}}
  - {type: rigid, submit_time: 521, num_nodes: 4,
     application_model: transpose.yaml, arguments: {steps: 89, work: 4.0e+12, grid: 2.0e+10}}
  - {type: rigid, submit_time: 532, num_nodes: 5,
     application_model: transpose.yaml, arguments: {steps: 93, work: 5.0e+12, grid: 2.0e+10}}
  - {type: rigid, submit_time: 537, num_nodes: 4,
     application_model: transpose.yaml, arguments: {steps: 73, work: 4.0e+12, grid: 2.0e+10}}
  - {type: rigid, submit_time: 539, num_nodes: 5,
     application_model: transpose.yaml, arguments: {steps: 117, work: 5.0e+12, grid: 2.0e+10}}
  - {type: rigid, submit_time: 567, num_nodes: 8,
     application_model: transpose.yaml, arguments: {steps: 83, work: 8.0e+12, grid: 2.0e+10}}
  - {type: rigid, submit_time: 569, num_nodes: 5,
     application_model: transpose.yaml, arguments: {steps: 79, work: 5.0e+12, grid: 2.0e+10}}
  - {type: rigid, submit_time: 589, num_nodes: 5,
     application_model: transpose.yaml, arguments: {steps: 63, work: 5.0e+12, grid: 2.0e+10}}
  - {type: rigid, submit_time: 610, num_nodes: 4,
     application_model: transpose.yaml, arguments: {steps: 47, work: 4.0e+12, grid: 2.0e+10}}
  - {type: rigid, submit_time: 619, num_nodes: 3,
     application_model: transpose.yaml, arguments: {steps: 85, work: 3.0e+12, grid: 2.0e+10}}
  - {type: rigid, submit_time: 678, num_nodes: 3,
     application_model: transpose.yaml, arguments: {steps: 110, work: 3.0e+12, grid: 2.0e+10}}
  - {type: rigid, submit_time: 727, num_nodes: 5,
     application_model: transpose.yaml, arguments: {steps: 88, work: 5.0e+12, grid: 2.0e+10}}
  - {type: rigid, submit_time: 754, num_nodes: 3,
     application_model: transpose.yaml, arguments: {steps: 97, work: 3.0e+12, grid: 2.0e+10}}
  - {type: rigid, submit_time: 755, num_nodes: 4,
     application_model: transpose.yaml, arguments: {steps: 119, work: 4.0e+12, grid: 2.0e+10}}
  - {type: rigid, submit_time: 854, num_nodes: 4,
     application_model: transpose.yaml, arguments: {steps: 55, work: 4.0e+12, grid: 2.0e+10}}
  - {type: rigid, submit_time: 899, num_nodes: 6,
     application_model: transpose.yaml, arguments: {steps: 84, work: 6.0e+12, grid: 2.0e+10}}
  - {type: rigid, submit_time: 921, num_nodes: 8,
     application_model: transpose.yaml, arguments: {steps: 72, work: 8.0e+12, grid: 2.0e+10}}
