# Data-parallel training of any network, resizable between epochs.
# `elastisim validate dl` finds the last ten arguments from measured step times.
#
# epochs; batches (in an epoch); batch_size (samples on one GPU in one step)
# training_bytes, validation_bytes   the data sets, which every node reads
# link_ratio       the platform's gpu_to_gpu_bw over the bandwidth of a node's link
#
# sample_flops     forward and backward pass of one sample
# update_flops     the update, and all else that a step costs at any batch size
# host_contention  how much the GPUs of one node slow each other's passes
# jitter           spread of the passes' times; each step waits for the slowest GPU
# overlap          the share of the passes that runs beside the synchronization
# local_bytes      traffic of an all-reduce on a link between GPUs
# gradient_bytes   the gradients, as the network sees them
# link_contention  the exponent by which a node's traffic grows with its GPUs
# connections      how many peers it takes to fill a node's link
# latency          seconds for each level of a tree over the nodes
on_init: &load
  tasks:
    - {name: read training set, type: pfs_read, bytes: training_bytes, pattern: uniform}
    - {name: read validation set, type: pfs_read, bytes: validation_bytes, pattern: uniform}
on_expansion: *load
phases:
  - iterations: epochs
    tasks:
      - name: epoch
        type: sequence
        iterations: ceil(batches / num_gpus)
        tasks:
          - name: forward pass
            type: gpu
            computation_pattern: total
            flops: >-
              (1 - overlap) * num_gpus * batch_size * sample_flops
              * (1 + host_contention * (1 - num_nodes / num_gpus) + jitter * sqrt(log(num_gpus)))
          - name: backward pass and all-reduce
            type: gpu
            computation_pattern: total
            flops: >-
              overlap * num_gpus * batch_size * sample_flops
              * (1 + host_contention * (1 - num_nodes / num_gpus) + jitter * sqrt(log(num_gpus)))
            communication_pattern: ring_clockwise
            # Two GPUs get half the bytes, since the simulator books both directions on one link.
            # A ring over several nodes is as slow as its slowest hop, inside a node or between two.
            bytes: >-
              num_nodes == 1
              ? local_bytes * (num_gpus - 1) / (num_gpus == 2 ? 2 : 1)
              : num_gpus * max(
              local_bytes * (1 - num_nodes / num_gpus) / link_ratio,
              2 * gradient_bytes * max(num_nodes - 1, connections) / num_nodes
              * (num_gpus / num_nodes) ^ link_contention)
          - {name: latency, type: idle, delay: latency * log2(num_nodes), pattern: uniform}
          - name: update
            type: gpu
            computation_pattern: total
            flops: num_gpus * update_flops
