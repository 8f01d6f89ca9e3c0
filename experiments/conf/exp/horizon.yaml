# @package _global_
name: horizon
trials: ${size:2000,20}
horizon: ${size:1000,50} # maximum horizon
