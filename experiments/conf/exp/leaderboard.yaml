# @package _global_
name: leaderboard
trials: ${size:2000,20} # on the ten-arm problems; the others run fixed fractions of it
horizon: ${size:100000,30} # the maximum horizon of any problem
problems: [bernoulli, gaussian, linear, end_of_optimism, heteroscedastic, fixed_arms]
