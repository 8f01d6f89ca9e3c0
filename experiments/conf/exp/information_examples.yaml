# @package _global_
name: information_examples
trials: ${size:10000,20}
horizon: 64
k: ${size:[4,8,16,32,64],[4,8]} # revealing
d: ${size:[2,4,8],[2,4]} # bisection
n: ${size:[4,7,10],[4,5]} # assortment
m: 3
