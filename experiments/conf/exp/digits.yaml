# @package _global_
name: digits
trials: ${size:40,2}
horizon: ${size:1797,40}
model: [linear, logistic]
components: ${size:10,3}
recent: 16
