# @package _global_
name: lemma64
trials: 1
horizon: 1
d: [32, 128, 512]
