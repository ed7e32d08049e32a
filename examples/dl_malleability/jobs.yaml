# 400 training jobs at a load of 0.9 on 64 GPUs. Without a `log`, they are a generated stand-in.
generator: dl_training
jobs: 400
nodes: 64
gpus_per_node: 1
load: 0.9
application_model: ../../workloads/training.yaml
networks_file: ../../workloads/t4_networks.yaml
# The measurements leave out the initial I/O, so these sizes are rough assumptions.
networks:
  bert: {training_bytes: 3.0e+7, validation_bytes: 5.0e+6}
  cifar10: {training_bytes: 1.5e+8, validation_bytes: 3.0e+7}
  deepspeech2: {training_bytes: 8.0e+8, validation_bytes: 1.0e+8}
  imagenet: {training_bytes: 1.4e+11, validation_bytes: 6.0e+9}
  ncf: {training_bytes: 2.0e+7, validation_bytes: 2.0e+6}
  yolov3: {training_bytes: 2.0e+9, validation_bytes: 4.0e+8}
