# @package _global_
name: informative_contexts
trials: ${size:40,2}
horizon: ${size:4000,40}
d: ${size:30,4}
recent: 16
