# @package _global_
name: wrong_prior
trials: ${size:2000,20}
horizon: ${size:1000,100}
k: 10
