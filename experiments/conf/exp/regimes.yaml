# @package _global_
name: regimes
trials: ${size:200,20}
horizon: ${size:4000,160} # minimum 16: the maps also use horizon / 4 and horizon / 16
k: ${size:[4,16,64,256,1024],[4,16]}
d: ${size:[4,8,32,128],[4,8]}
s: 2
graph_gaps: ${size:12,3} # number of gaps, each 1/√2 times the previous one
sparse_gaps: ${size:9,3}
