# @package _global_
name: rates
trials: ${size:100,20}
horizon: ${size:4000,60}
k: ${size:1024,16}
domination: [1, 4, 16]
d: ${size:24,6}
s: ${size:[1,2,3,4],[1,2,3]}
gaps: ${size:6,3}
