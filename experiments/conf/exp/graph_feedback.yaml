# @package _global_
name: graph_feedback
trials: ${size:200,20}
horizon: ${size:2000,100}
k: ${size:[16,64,256,1024,4096],[16,64]}
arms: 20 # number of arms in each random graph
density: [0.0, 0.05, 0.1, 0.2, 0.4, 0.7, 1.0]
