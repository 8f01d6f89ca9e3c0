# @package _global_
name: asymptotic
trials: ${size:4000,20}
long_trials: 1200 # at most this many trials continue past round 10,000
horizon: ${size:100000,1000}
rates: [0.3, 0.2, 0.1]
