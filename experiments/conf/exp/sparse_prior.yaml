# @package _global_
name: sparse_prior
trials: ${size:100,4}
horizon: ${size:250,20}
d: ${size:100,20}
s: 5
contexts: 5
k: 40 # number of actions per context
