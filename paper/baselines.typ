#import "common.typ": *

= Recent baselines

== The leaderboard

We add these policies to those of @rv-experiments, and to the _greedy_ one, which maximizes the posterior mean. We tuned none of them.
- The _optimistic Gittins index_ @gf of an arm is the $nu$ with $nu = overline(mu)_a + gamma EE[max(0, nu - mu_a)]$. The discount factor is $gamma = 1 - 1 slash (100 + t)$, one of the schedules in @gittins-code. On a linear problem we apply it to each action's marginal posterior.
- _KL-UCB_ @gc maximizes the largest mean whose KL divergence from the sample mean is at most $ln t slash n$.
- _TS-UCB_ @bf minimizes $Delta(a)$ over the posterior standard deviation of $mu_a$.
- _LinUCB_ adds a _radius_ of posterior standard deviations to $overline(mu)_a$: that of Lemma 5 of @kk at 99% confidence, or a constant. _Frequentist IDS_ @kk minimizes the information ratio with LinUCB's largest upper bound, less the action's lower bound, as the regret. Its gain is the fall in the log variance of LinUCB's action, or the information about $theta$.
- _Exp3.G_ @alon uses exponential weights on importance-weighted losses, with forced exploration. _Explore-then-commit_ @hlw explores to maximize the design's minimum eigenvalue, fits a lasso, and then keeps to its best action. Both are tuned from a worst-case bound, with $T$ known.

The first three problems are those of @rv-experiments. _End of optimism_ @klvs has the actions $(1, 0)$, $(0.99, 0.02)$ and $(0, 1)$, with $theta = (1, 0)$, a noise variance of 0.1 and $T = 10^5$. The third action costs 1, but best separates the other two.
The _heteroscedastic_ problem @kk has 30 random actions in the unit ball of $RR^3$, each with a noise standard deviation from 0.1 to 1, and $T = 5000$. Its $theta$ is not stated, and ours is a unit vector. Both have the prior $cal(N)(0, I)$. _Fixed arms_ @liu has Bernoulli rates 0.61, 0.62, …, 0.70, uniform priors and $T = 10^5$.

#let all-columns(rows) = rows.first().keys().map(key => (key, key.replace("_", " "))).to-dict()
#figure(
  listing(data.ranking, all-columns(data.ranking), align: (left, ..(right,) * (data.ranking.first().len() - 1))),
  caption: [Mean regret. † is below that of IDS by more than three standard errors of the paired difference, and ≈ is within three. IDS beats every unmarked entry. A blank means that the policy does not fit the problem. The six columns have 2,000, 2,000, 500, 200, 200 and 200 trials, but on the two with $T = 10^5$ a policy has only 50 unless we test its published mean.],
) <ranking>

#figure(
  listing(data.comparisons.map(r => r + (Problem: r.Problem.replace("_", " "))), all-columns(data.comparisons), align: (left, left, ..(right,) * 6)),
  caption: [IDS beside the best other policy and Thompson sampling, with two quantiles of regret, and the time of a decision and its update in a compiled loop. The file `leaderboard.csv` has every policy.],
)

#let excess(problem) = data.comparisons.find(r => r.Problem == problem and r.Policy != "IDS").at("Less that of IDS").replace("−", "")
The optimistic Gittins index beats IDS on the Gaussian problem, by #excess("gaussian"), and on the linear one, by #excess("linear"). On Bernoulli arms its lead of #excess("bernoulli") is inconclusive.
It loses on the end of optimism and the heteroscedastic problem, where information is best obtained from a suboptimal or a less noisy action. The knowledge gradient, which knows the horizon, beats IDS on the end of optimism. IDS has the least mean regret on the last two problems, and is within a factor of 1.5 of the best on all six. But on the three problems of @rv, and on the fixed arms, its 99% quantile is above that of Thompson sampling.

*Published values.* On the fixed arms, all six means that we test replicate: IDS has #estimate("fixed_arms_ids") against #theirs("fixed_arms_ids"). The published IDS searched a grid of 100 mixing weights, and had a heavy tail. So has the exact one: its 95% quantile is #estimate("fixed_arms_ids_q95") against #theirs("fixed_arms_ids_q95"). The tail is therefore that of IDS, and not of the grid. The published 10% quantile and median are below ours, and fail.

On the end of optimism, IDS beats Thompson sampling and LinUCB, as published. But all three values fail, being about two to three times ours. IDS has #estimate("end_of_optimism_ids") against #theirs("end_of_optimism_ids"), and Thompson sampling #estimate("end_of_optimism_thompson") against #theirs("end_of_optimism_thompson"). The paper states no prior, and we read its confidence coefficient of 1 as a radius of $sqrt(10)$, so our setting may differ from its own.
On the heteroscedastic problem, frequentist IDS is claimed to have half the regret of LinUCB. We find no advantage: LinUCB less frequentist IDS is #ours("heteroscedastic_ordering").split(": ").last().replace("-", "−"), which is inconclusive. With a radius of 1 for both, it has the lower mean (@ranking).

== Adapting to the regime

On the graph instance, Exp3.G has one tuning for regret of order $sqrt(beta T)$, and another for $delta^(1 slash 3) T^(2 slash 3)$. We give it the range $plus.minus 1$ of the means, restrict its weights to each context's actions, and average its observation probabilities over contexts.
On the sparse instance, Thompson sampling with the true prior is the $sqrt(T)$ method, and explore-then-commit the $T^(2 slash 3)$ one. Contextual IDS is told neither $T$ nor the regime. We say that it _matches_ if its $W$ is at most 1.25 times the smaller of theirs.

#figure(
  listing(
    data.at("competitors/worst_regret").map(r => r + (ratio: r.ratio + " ± " + r.stderr)),
    (problem: "Instance", size: "k or d", horizon: "T", x: "x", root_method: "√T method", two_thirds_method: [T#super[2/3] method], best_baseline: "Best baseline", conditional: "Conditional", contextual: "Contextual", ratio: "Ratio"),
    align: (left, ..(right,) * 9),
  ),
  caption: [$W$ over 100 trials and six gaps. The ratio is of contextual IDS to the better of the two methods. The best baseline also covers Thompson sampling on the graph, and three shorter explorations with a smaller penalty.],
)

Contextual IDS matches the better method in every cell, and has a lower $W$ than every baseline. The two tunings of Exp3.G change order with the size, as predicted. Conditional IDS does not match on the largest graph, so that check separates the two rules.
On the sparse instance it does not: conditional IDS matches too, because explore-then-commit is never the better method at these sizes. Two cautions apply. Exp3.G and explore-then-commit do not use the prior, and their constants come from worst-case bounds. So this shows that
contextual IDS needs no tuning to reach their regret, and not that the ratio alone explains its lead.

== Other problems

#let sparse(policy) = row("sparse_prior/regret", policy: policy).regret
#let digits(model, policy) = row("digits/regret", model: model).at(policy)
#let wrong(prior) = row("wrong_prior/regret", prior: prior)
With random features in 100 dimensions, about 5 nonzero coefficients, a spike-and-slab prior and $T = 250$, conditional and contextual IDS have regrets of #sparse("conditional")
and #sparse("contextual"). Thompson sampling has #sparse("thompson"), and IDS with a dense prior
#sparse("dense_ids").

We played the 1,797 UCI handwritten digits of Alpaydin and Kaynak as a bandit: predict the class, and observe only whether it was right. With a linear regression for each class, conditional IDS
makes #digits("linear", "conditional") mistakes, contextual IDS #digits("linear", "contextual") and Thompson sampling
#digits("linear", "thompson"). With $theta$ as its target, contextual IDS makes #digits("linear", "contextual_parameter"). With logistic regressions the first three are
#digits("logistic", "conditional"), #digits("logistic", "contextual") and #digits("logistic", "thompson").

#let informative(problem) = row("informative_contexts/regret", problem: problem).conditional
Contextual IDS should win where some contexts are far more informative than others. We made the features of a linear problem 30 times as large in 30% of the rounds.
It then saves only #ours("informative_scaled") of a regret of #informative("scaled"), since conditional IDS learns from those rounds too. When the large actions also have a known cost, it saves
#ours("informative_probes") of #informative("probes"). That design was the best of ten that we tried on other seeds. Under a Gaussian prior we found nothing like its advantage on the sparse instance.

Baek and Farias @bf compare TS-UCB with IDS from 1,000 posterior samples. Each action has its own regression on a Gaussian context in 10 dimensions, with noise of standard deviation $sigma$.
At their two lowest noise levels, the regret of IDS exceeds that of TS-UCB by 6.3% of Thompson sampling's, on average. With both computed exactly, the excess is #ours("contextual_linear_gap")%,
so sampling error does not explain it. It lies in the cells with many actions: with 3 or 5 the two policies tie, and with 60 IDS has more regret than Thompson sampling.
With 60 actions at $sigma <= 1$, and with 20 at low noise, both policies do worse than published. We did not find out why.

#plot("contextual_linear")[The benchmark of @bf, over 50 trials of 10,000 rounds. Hollow diamonds are published values.]

IDS depends on its prior more than Thompson sampling does. On the Gaussian problem with a prior variance of 100 in place of 1, their regrets are
#wrong("too vague").ids and #wrong("too vague").thompson. With 0.1 they are
#wrong("too confident").ids and #wrong("too confident").thompson.
