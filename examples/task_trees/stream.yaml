# Trees of 1 + 4 + 12 vertices, of 20 µs each on average, that arrive at random on one pool of nodes.
# Try: elastisim run --jobs stream.yaml --nodes 26 && elastisim analyze graph results

generator: graph_stream
seed: 1
graphs: 300
load: 0.5
placement: central

shape: regular
children: [4, 3]
init: {distribution: exponential, mean: 10.0e-6}
aggregate: {distribution: exponential, mean: 10.0e-6}
descriptor: 1250
result: 1250
