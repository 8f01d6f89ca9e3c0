# @package _global_
name: beta_bernoulli
trials: ${size:2000,20}
horizon: ${size:1000,100}
k: 10
