# @package _global_
name: contextual_linear
trials: ${size:50,2}
horizon: ${size:10000,50}
k: ${size:[3,5,10,20,60],[3,5]}
noise_std: ${size:[2,1,0.5,0.1,0.05],[1,0.1]}
