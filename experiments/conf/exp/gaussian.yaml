# @package _global_
name: gaussian
trials: ${size:2000,20}
horizon: ${size:1000,100}
k: 10
