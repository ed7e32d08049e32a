# Does it matter which nodes a job gets? Two placements on a tapered fat tree of 1,024 nodes,
# for 200 jobs with 1,000 all-to-all steps each, over five seeds.

title: Placement on a tapered fat tree
description: >
  200 generated jobs offer a load of 80% to 1,024 nodes, whose leaf switches are tapered 4 to 1.
  Alone on compact nodes, a job spends 30% of its time in all-to-alls.
jobs: workload.yaml
platform: machine.xml
scheduler: easy
workload:
  communication: 0.3
  communication_pattern: all_to_all
  traffic_steps: 1000
vary:
  scheduler.placement: [lowest_ids, fewest_switches]
seeds: 5
baseline:
  scheduler.placement: lowest_ids
