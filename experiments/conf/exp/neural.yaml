# @package _global_
name: neural
trials: ${size:10,2}
horizon: ${size:50000,40}
prior_scale: 0.1
batch_size: 32
recent: 20
