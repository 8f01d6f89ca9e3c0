# @package _global_
name: semi_bandit
trials: ${size:200,20}
horizon: ${size:1000,40}
d: ${size:100,12}
m: ${size:10,3}
