# @package _global_
name: delayed_feedback
trials: ${size:64,4}
horizon: ${size:40000,400} # four times the maximum batch size
batch_size: ${size:[1,10,100,1000,10000],[1,100]} # each with no delay
delay: ${size:[1,10,100,1000,10000],[1,100]} # each with a batch size of 1
