# @package _global_
name: competitors
trials: ${size:100,4}
horizon: ${size:4000,160} # minimum 128: every policy also runs for horizon / 16
k: ${size:[4,64,1024],[4]}
d: ${size:[4,32,128],[4]}
gaps: ${size:6,2} # number of gaps, each half of the previous one
