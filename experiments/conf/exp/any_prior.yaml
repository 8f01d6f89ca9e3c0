# @package _global_
name: any_prior
trials: ${size:90,6} # the search uses a third as many
horizon: ${size:2000,32}
k: ${size:[256,1024],[4,8]}
d: ${size:[32,128],[4,8]}
general_size: ${size:12,4}
priors: ${size:6,2}
steps: ${size:6,1}
