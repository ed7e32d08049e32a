# Each job runs for `seconds`.
model: &model
  phases: [{tasks: [{type: idle, delay: seconds, pattern: uniform}]}]
job: &job {type: rigid, application_model: *model}
jobs:
  - {<<: *job, name: mesh, submit_time: 0, num_nodes: 16, walltime: 1800,
     arguments: {seconds: 1500}, attributes: {user: a}}
  - {<<: *job, name: solve, depends_on: mesh, submit_time: 0, num_nodes: 48, walltime: 3600,
     arguments: {seconds: 3000}, attributes: {user: a}}
  - {<<: *job, name: plot, depends_on: solve, submit_time: 0, num_nodes: 1, walltime: 300,
     arguments: {seconds: 200}, attributes: {user: a}}
  - {<<: *job, submit_time: 60, num_nodes: 2, walltime: 600,
     arguments: {seconds: 400}, attributes: {user: b, partition: debug}}
  - {<<: *job, submit_time: 70, num_nodes: 2, walltime: 600,
     arguments: {seconds: 400}, attributes: {user: b, partition: debug}}
  - {<<: *job, submit_time: 1600, num_nodes: 40, walltime: 1800,
     arguments: {seconds: 1700}, attributes: {user: c, qos: urgent}}
  - {<<: *job, submit_time: 1700, num_nodes: 8, walltime: 86400,
     arguments: {seconds: 80000}, attributes: {user: c}}
