# What do malleable jobs gain? A sweep from 0 to 100% of them, over four policies and five seeds,
# against EASY backfilling.

title: The gain from malleable jobs
description: >
  400 generated jobs offer a load of 85% to 64 nodes. A malleable job runs on half to twice its
  nodes, at 90% efficiency for each doubling, and a resize costs it 10 s. EASY resizes nothing.
jobs: workload.yaml
workload:
  min_factor: 0.5
  max_factor: 2
  efficiency: 0.9
  point_interval: 600
  resize_cost: 10
vary:
  scheduler: [easy, malleable_min, malleable_pref, malleable_average, malleable_keep_pref]
  workload.malleable: [0, 0.2, 0.4, 0.6, 0.8, 1]
seeds: 5
baseline:
  scheduler: easy
metrics_window: 10%..90%  # of the submissions' span: no warm-up, and no drain
