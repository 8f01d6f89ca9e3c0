# @package _global_
name: context_examples
trials: ${size:400,20}
horizon: ${size:1024,64}
k: ${size:[16,64,256,1024],[4,16]}
