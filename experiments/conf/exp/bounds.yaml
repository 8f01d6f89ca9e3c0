# @package _global_
name: bounds
trials: ${size:1000,20} # simulated trials, for Fact 1 and Proposition 2
horizon: ${size:250,50}
posteriors: ${size:100000,600} # random posteriors per ratio bound
evaluations: ${size:2500,10} # ratio evaluations per worst-case search
exact_horizon: ${size:60,8}
