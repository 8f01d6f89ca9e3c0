# @package _global_
name: linear
trials: ${size:2000,20}
horizon: ${size:250,50}
d: 5
k: 30
