# Six networks on nodes with NVIDIA T4 GPUs, calibrated on 1, 2, 4, 8 and 16 nodes of the step times
# that Qiao et al. measured for Pollux (OSDI 2021; petuum/adaptdl, Apache-2.0).
# Arguments for training.yaml, as `elastisim validate dl` found them. A job adds `epochs`.
# Flops and bytes are those that give the measured times on the platform that it wrote.
format_version: 1
networks:
  bert:
    batch_size: 12
    batches: 7384
    training_bytes: 0
    validation_bytes: 0
    link_ratio: 4
    sample_flops: 784355000000
    update_flops: 4039820000000
    host_contention: 0
    jitter: 0.081751
    overlap: 0.626919
    local_bytes: 4221200000
    gradient_bytes: 2387110000
    link_contention: 0.594756
    connections: 4.3701
    latency: 0.21661
  cifar10:
    batch_size: 1024
    batches: 49
    training_bytes: 0
    validation_bytes: 0
    link_ratio: 4
    sample_flops: 9970930000
    update_flops: 275198000000
    host_contention: 0.186139
    jitter: 2.0e-06
    overlap: 0.690473
    local_bytes: 2188330000
    gradient_bytes: 568876000
    link_contention: 0.377463
    connections: 1.83006
    latency: 0.0164747
  deepspeech2:
    batch_size: 80
    batches: 90
    training_bytes: 0
    validation_bytes: 0
    link_ratio: 4
    sample_flops: 354092000000
    update_flops: 3474450000000
    host_contention: 0.045322
    jitter: 0.162332
    overlap: 0.55024
    local_bytes: 3067420000
    gradient_bytes: 3490940000
    link_contention: 0.380108
    connections: 1.72418
    latency: 0
  imagenet:
    batch_size: 200
    batches: 6405
    training_bytes: 0
    validation_bytes: 0
    link_ratio: 4
    sample_flops: 61391600000
    update_flops: 1123830000000
    host_contention: 0.122065
    jitter: 1.0e-06
    overlap: 0.597472
    local_bytes: 1439500000
    gradient_bytes: 1200600000
    link_contention: 0.476809
    connections: 2.00257
    latency: 0.0326831
  ncf:
    batch_size: 32768
    batches: 152
    training_bytes: 0
    validation_bytes: 0
    link_ratio: 4
    sample_flops: 7304380
    update_flops: 109794000000
    host_contention: 1.02081
    jitter: 0.997375
    overlap: 0.361033
    local_bytes: 282787000
    gradient_bytes: 32288800
    link_contention: 0.774519
    connections: 3.05613
    latency: 0.00463974
  yolov3:
    batch_size: 16
    batches: 1035
    training_bytes: 0
    validation_bytes: 0
    link_ratio: 4
    sample_flops: 363813000000
    update_flops: 2663700000000
    host_contention: 0.436584
    jitter: 3.0e-06
    overlap: 0.264735
    local_bytes: 12512800000
    gradient_bytes: 2639740000
    link_contention: 0.614045
    connections: 2.51845
    latency: 0.0989299
