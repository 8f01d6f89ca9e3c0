# @package _global_
name: sparse_linear
trials: ${size:200,20}
horizon: ${size:2000,100}
d: ${size:[8,32,128],[8,16]}
s: 2
gap: [0.1, 0.2, 0.3, 0.4]
slack: 0.0
information: variance # or kl
