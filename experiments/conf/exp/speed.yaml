# @package _global_
name: speed
trials: ${size:3,1} # repetitions of each timing; the minimum is reported
horizon: ${size:1000000,20} # maximum horizon of any benchmark
seconds: ${size:0.05,0.0} # minimum duration of a timing
everything: ${size:true,false} # false runs only one or two problems of each table
reuse: false
